image:
  # Build it from the Dockerfile, and push it where the cluster can pull it.
  repository: loam
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# For the controller's Pods. Jobs take theirs from their ServiceAccount or a `podTemplate`.
imagePullSecrets: []

runner:
  # The image of Jobs. Defaults to the controller's.
  image: ""
  # A folder of providers in that image, laid out as a filesystem mirror.
  pluginDir: ""
  # The URL of a provider network mirror, which then serves every provider.
  providerMirror: ""
  # A volume for providers, modules and schemas. Each namespace has its own, so none can plant a binary for another.
  cache:
    # A PersistentVolumeClaim's name. Jobs use it in each namespace that has one.
    claimName: ""
    # If set, the claim is made with this spec where there is none. Jobs on several nodes need ReadWriteMany:
    # {accessModes: [ReadWriteMany], storageClassName: nfs, resources: {requests: {storage: 12Gi}}}
    claimSpec: {}
  # The environment of every Job, such as HTTPS_PROXY and NO_PROXY. Whoever may read Pods can read it.
  env: {}
  # Certificates in PEM that Jobs trust when they download, beside the system's.
  caCertificates: ""
  # Merged into the Pod of every Job, under a Workspace's own template. The container is named loam.
  podTemplate: {}
  # Patterns such as hashicorp/aws, hashicorp/* or example.com/*/*. With none, every provider is allowed.
  allowedProviders: []
  # Refuses a module that has a provisioner.
  forbidProvisioners: false
  # How many plans and applies run at once.
  maxRuns: 10

controller:
  # One is the leader, and the others stand by.
  replicas: 1
  # Serves only this namespace, with a Role in place of a ClusterRole.
  watchNamespace: ""
  # Serves only the Workspaces that match this label selector.
  selector: ""
  # Keeps a copy of each state in the release's namespace, so that deleting a namespace loses none.
  stateCopies: true
  logLevel: info
  # json or text. Jobs log text, unless runner.env sets LOAM_LOG_FORMAT.
  logFormat: json
  # The controller and its Jobs send spans here, as OTLP over HTTP: http://collector.monitoring:4318
  otlpEndpoint: ""
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 512Mi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# The ClusterRoles loam-viewer, loam-editor and loam-approver. Turn this off in all releases but one.
userRoles: true

# Makes approving need the RBAC verb `approve` on the Workspace. Without it, whoever may patch a Plan may approve it.
approvalPolicy: true
