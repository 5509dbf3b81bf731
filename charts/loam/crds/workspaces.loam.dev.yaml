# Generated from src/api by `LOAM_UPDATE=1 cargo test --lib crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workspaces.loam.dev
spec:
  group: loam.dev
  names:
    categories:
    - loam
    kind: Workspace
    plural: workspaces
    shortNames:
    - lws
    singular: workspace
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.conditions[?(@.type=="Drifted")].status
      name: Drifted
      priority: 1
      type: string
    - jsonPath: .status.currentPlan
      name: Plan
      type: string
    - jsonPath: .status.resourceCount
      name: Resources
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.lastAppliedRevision
      name: Revision
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A Terraform module with its variables and state. loam plans it, and applies
          each Plan that is approved.
        properties:
          spec:
            description: The module to run, and how.
            properties:
              allowPreviews:
                description: |-
                  Lets a Plan with `spec.preview` run another revision of the source. That is unreviewed code, with this
                  Workspace's variables, credentials and state.
                type: boolean
              approval:
                default:
                  policy: Manual
                description: Who decides that a Plan is applied.
                properties:
                  autoWhen:
                    description: >-
                      A CEL expression over `summary` and `changes`. The controller approves a Plan
                      only if it gives true.
                    maxLength: 4096
                    minLength: 1
                    nullable: true
                    type: string
                  digest:
                    description: >-
                      Approves the Plan that has this `status.digest`, so that an approval can be a
                      commit.
                    maxLength: 128
                    nullable: true
                    type: string
                  policy:
                    default: Manual
                    description: "`Manual` waits for a person to approve each Plan. `Auto` lets the controller approve those that it makes."
                    enum:
                    - Manual
                    - Auto
                    type: string
                type: object
              credentials:
                description: >-
                  Credentials, by host, for the modules and providers that it calls. They are
                  read anew for each run.
                items:
                  properties:
                    host:
                      description: A host's name, with its port if that is not the usual one.
                      maxLength: 260
                      type: string
                      x-kubernetes-validations:
                      - message: must be a host such as github.com, with no scheme or path
                        rule: self.matches('^[^/@[:space:]]+$')
                    secretRef:
                      description: A Secret with `token`, or laid out as that of a `git` or `oci` source.
                      properties:
                        name:
                          description: The name of an object in the Workspace's namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                      required:
                      - name
                      type: object
                  required:
                  - host
                  - secretRef
                  type: object
                maxItems: 100
                type: array
              deletionPolicy:
                default: Retain
                description: |-
                  What deleting the Workspace does. `Retain` keeps the infrastructure. `Destroy` makes a destroy Plan, under the
                  approval policy, once no Workspace depends on this one. The state stays with both.
                enum:
                - Retain
                - Destroy
                type: string
              dependsOn:
                description: |-
                  Workspaces of this namespace that must be ready before a Plan is made or applied. One-off Plans do not wait.
                  An `outputRef` implies one.
                items:
                  properties:
                    name:
                      description: The name of an object in the Workspace's namespace.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 100
                type: array
              driftPolicy:
                default: Report
                description: |-
                  `Report` leaves a Plan that undoes drift to a person, even under `Auto`. `Correct` applies it, even under
                  `Manual`. `Ignore` makes no checks.
                enum:
                - Report
                - Correct
                - Ignore
                type: string
              interval:
                default: 3600s
                description: The time between drift checks.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 8760h, such as 5m
                  rule: duration(self) >= duration('1s') && duration(self) <= duration('8760h')
              outputs:
                description: Who else gets the root module's outputs.
                nullable: true
                properties:
                  allowedNamespaces:
                    description: >-
                      Namespaces whose Workspaces may read every output, sensitive or not, with an
                      `outputRef`.
                    items:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    maxItems: 1000
                    type: array
                  secretName:
                    description: |-
                      A Secret to keep every output in, sensitive or not: a string as it is, and anything else as JSON. It goes with
                      the Workspace. One that loam did not make for this Workspace is never overwritten.
                    maxLength: 253
                    nullable: true
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    x-kubernetes-validations:
                    - message: may not be named as the Secrets of states and of loam are
                      rule: "!self.matches('^(tfstate-|loam-((journal|annex|part|claim|applied)-|look($|-)))')"
                type: object
              providers:
                description: Provider configurations, merged under the root module's own `provider` blocks.
                items:
                  properties:
                    alias:
                      description: As in a `provider` block.
                      maxLength: 64
                      nullable: true
                      pattern: ^[A-Za-z_][A-Za-z0-9_-]*$
                      type: string
                    config:
                      description: The provider's arguments and blocks, as data. They win over `configFrom`.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    configFrom:
                      description: |-
                        Secrets and ConfigMaps whose keys set the arguments of the same names. Later entries win. Secrets are read
                        anew for each run.
                      items:
                        properties:
                          configMapRef:
                            description: A ConfigMap.
                            nullable: true
                            properties:
                              name:
                                description: The name of an object in the Workspace's namespace.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                type: string
                            required:
                            - name
                            type: object
                          secretRef:
                            description: A Secret. Its values are sensitive.
                            nullable: true
                            properties:
                              name:
                                description: The name of an object in the Workspace's namespace.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                type: string
                            required:
                            - name
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of secretRef and configMapRef
                          rule: has(self.secretRef) != has(self.configMapRef)
                      maxItems: 16
                      type: array
                    name:
                      description: The provider's local name in the root module, such as `aws`.
                      maxLength: 64
                      pattern: ^[A-Za-z_][A-Za-z0-9_-]*$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-validations:
                - message: each name and alias may appear once
                  rule: "self.all(a, self.exists_one(b, a.name == b.name && (has(a.alias) ? has(b.alias) && a.alias == b.alias : !has(b.alias))))"
              runner:
                default:
                  parallelism: 10
                  terminationGracePeriodSeconds: 600
                  timeout: 7200s
                description: How runs are carried out.
                properties:
                  env:
                    description: >-
                      Environment variables, as in a container. What they refer to is read anew for
                      each run.
                    items:
                      description: EnvVar represents an environment variable present in a Container.
                      properties:
                        name:
                          description: Name of the environment variable. Must be a C_IDENTIFIER.
                          type: string
                        value:
                          description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                          type: string
                        valueFrom:
                          description: >-
                            Source for the environment variable's value. Cannot be used if value is not
                            empty.
                          properties:
                            configMapKeyRef:
                              description: Selects a key of a ConfigMap.
                              properties:
                                key:
                                  description: The key to select.
                                  type: string
                                name:
                                  description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                  type: string
                                optional:
                                  description: Specify whether the ConfigMap or its key must be defined
                                  type: boolean
                              required:
                              - key
                              - name
                              type: object
                            fieldRef:
                              description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                              properties:
                                apiVersion:
                                  description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                  type: string
                                fieldPath:
                                  description: Path of the field to select in the specified API version.
                                  type: string
                              required:
                              - fieldPath
                              type: object
                            resourceFieldRef:
                              description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                              properties:
                                containerName:
                                  description: "Container name: required for volumes, optional for env vars"
                                  type: string
                                divisor:
                                  description: Specifies the output format of the exposed resources, defaults to "1"
                                  nullable: true
                                  x-kubernetes-int-or-string: true
                                resource:
                                  description: "Required: resource to select"
                                  type: string
                              required:
                              - resource
                              type: object
                            secretKeyRef:
                              description: Selects a key of a secret in the pod's namespace
                              properties:
                                key:
                                  description: The key of the secret to select from.  Must be a valid secret key.
                                  type: string
                                name:
                                  description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                  type: string
                                optional:
                                  description: Specify whether the Secret or its key must be defined
                                  type: boolean
                              required:
                              - key
                              - name
                              type: object
                          type: object
                      required:
                      - name
                      type: object
                    type: array
                  envFrom:
                    description: >-
                      Secrets and ConfigMaps whose keys become environment variables, as in a
                      container.
                    items:
                      description: EnvFromSource represents the source of a set of ConfigMaps or Secrets
                      properties:
                        configMapRef:
                          description: The ConfigMap to select from
                          properties:
                            name:
                              description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                              type: string
                            optional:
                              description: Specify whether the ConfigMap must be defined
                              type: boolean
                          required:
                          - name
                          type: object
                        prefix:
                          description: >-
                            Optional text to prepend to the name of each environment variable. Must be a
                            C_IDENTIFIER.
                          type: string
                        secretRef:
                          description: The Secret to select from
                          properties:
                            name:
                              description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                              type: string
                            optional:
                              description: Specify whether the Secret must be defined
                              type: boolean
                          required:
                          - name
                          type: object
                      type: object
                    type: array
                  parallelism:
                    default: 10
                    description: How many provider calls run at once.
                    format: int32
                    maximum: 1024.0
                    minimum: 1.0
                    type: integer
                  planServiceAccountName:
                    description: >-
                      The ServiceAccount for planning, which runs before any approval. Defaults to
                      `serviceAccountName`.
                    nullable: true
                    type: string
                  podTemplate:
                    description: A Pod template that is merged over loam's. The run's container is named `loam`.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  resources:
                    description: The CPU and memory of a run's container.
                    nullable: true
                    properties:
                      claims:
                        description: |-
                          Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.

                          This is an alpha field and requires enabling the DynamicResourceAllocation feature gate.

                          This field is immutable. It can only be set for containers.
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: >-
                                Name must match the name of one entry in pod.spec.resourceClaims of the Pod
                                where this field is used. It makes that resource available inside a container.
                              type: string
                            request:
                              description: >-
                                Request is the name chosen for a request in the referenced claim. If empty,
                                everything from the claim is made available, otherwise only the result of this
                                request.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      limits:
                        additionalProperties:
                          description: |-
                            Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.

                            The serialization format is:

                            ``` <quantity>        ::= <signedNumber><suffix>

                            	(Note that <suffix> may be empty, from the "" case in <decimalSI>.)

                            <digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= "+" | "-" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei

                            	(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)

                            <decimalSI>       ::= m | "" | k | M | G | T | P | E

                            	(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)

                            <decimalExponent> ::= "e" <signedNumber> | "E" <signedNumber> ```

                            No matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.

                            When a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.

                            Before serializing, Quantity will be put in "canonical form". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:

                            - No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.

                            The sign will be omitted unless the number is negative.

                            Examples:

                            - 1.5 will be serialized as "1500m" - 1.5Gi will be serialized as "1536Mi"

                            Note that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.

                            Non-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)

                            This format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation.
                          x-kubernetes-int-or-string: true
                        description: "Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                        type: object
                      requests:
                        additionalProperties:
                          description: |-
                            Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.

                            The serialization format is:

                            ``` <quantity>        ::= <signedNumber><suffix>

                            	(Note that <suffix> may be empty, from the "" case in <decimalSI>.)

                            <digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= "+" | "-" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei

                            	(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)

                            <decimalSI>       ::= m | "" | k | M | G | T | P | E

                            	(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)

                            <decimalExponent> ::= "e" <signedNumber> | "E" <signedNumber> ```

                            No matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.

                            When a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.

                            Before serializing, Quantity will be put in "canonical form". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:

                            - No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.

                            The sign will be omitted unless the number is negative.

                            Examples:

                            - 1.5 will be serialized as "1500m" - 1.5Gi will be serialized as "1536Mi"

                            Note that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.

                            Non-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)

                            This format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation.
                          x-kubernetes-int-or-string: true
                        description: "Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                        type: object
                    type: object
                  serviceAccountName:
                    description: >-
                      The Pods' ServiceAccount, which is the identity that providers see. Without
                      one, no token is mounted for them.
                    nullable: true
                    type: string
                  terminationGracePeriodSeconds:
                    default: 600
                    description: How long a run that was told to stop has to finish the calls in flight.
                    format: int32
                    maximum: 86400.0
                    minimum: 1.0
                    type: integer
                  timeout:
                    default: 7200s
                    description: How long a run may take before it finishes the calls in flight, saves and fails.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 168h, such as 90m
                      rule: duration(self) >= duration('1s') && duration(self) <= duration('168h')
                type: object
              source:
                description: Where the module comes from.
                properties:
                  configMap:
                    description: A ConfigMap whose keys are the module's files.
                    nullable: true
                    properties:
                      name:
                        description: The name of an object in the Workspace's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - name
                    type: object
                  files:
                    additionalProperties:
                      type: string
                    description: "The module's files, by path. A path may hold folders: `modules/a/main.tf`."
                    maxProperties: 2000
                    minProperties: 1
                    nullable: true
                    type: object
                    x-kubernetes-validations:
                    - message: a file's path must be relative, with no `..`
                      rule: self.all(path, !path.startsWith('/') && !path.matches('(^|/)[.][.](/|$)'))
                  flux:
                    description: >-
                      A Flux source in the Workspace's namespace. Each new artifact is planned at
                      once.
                    nullable: true
                    properties:
                      kind:
                        description: The kind, of the group `source.toolkit.fluxcd.io`.
                        enum:
                        - GitRepository
                        - OCIRepository
                        - Bucket
                        type: string
                      name:
                        description: The name of an object in the Workspace's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - kind
                    - name
                    type: object
                  git:
                    description: A Git repository.
                    nullable: true
                    properties:
                      ref:
                        description: >-
                          A branch, a tag or a whole commit ID. Defaults to the repository's default
                          branch.
                        maxLength: 255
                        nullable: true
                        type: string
                        x-kubernetes-validations:
                        - message: must be a branch, a tag or a commit ID
                          rule: >-
                            self.matches('^[^[:space:]~^:?*]+$') && !self.startsWith('-') &&
                            !self.contains('..')
                      secretRef:
                        description: |-
                          A Secret laid out as Flux's are: `username` and `password`, or `bearerToken`, or `identity` and `known_hosts`;
                          and `ca.crt`.
                        nullable: true
                        properties:
                          name:
                            description: The name of an object in the Workspace's namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - name
                        type: object
                      url:
                        description: "`https://host/path`, `ssh://user@host/path` or `user@host:path`."
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: >-
                            must be a URL such as https://example.com/infra.git or
                            ssh://git@example.com/infra.git
                          rule: self.matches('^([a-z]+://|[A-Za-z0-9_][^/:@]*@[^/:]+:|/)[^[:space:]]+$')
                        - message: give the branch, tag or commit in ref, and the folder in source.path
                          rule: "!self.contains('?ref=')"
                    required:
                    - url
                    type: object
                  interval:
                    description: >-
                      The time between looks for a new revision of a `git` or `oci` source. Defaults
                      to 5m.
                    maxLength: 32
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 8760h, such as 5m
                      rule: duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                  module:
                    description: Any address that a `module` block takes, but a local path.
                    nullable: true
                    properties:
                      address:
                        description: >-
                          Such as `terraform-aws-modules/vpc/aws`, or
                          `git::https://example.com/infra.git//vpc?ref=v1`.
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: cannot be a local path
                          rule: "!self.startsWith('./') && !self.startsWith('../')"
                      version:
                        description: |-
                          For a registry address, a constraint such as `~> 6.0`. The version that was last applied is kept while it
                          fits, until a Plan asks to upgrade.
                        maxLength: 256
                        minLength: 1
                        nullable: true
                        type: string
                    required:
                    - address
                    type: object
                  oci:
                    description: A Flux artifact or an OpenTofu module package in an OCI registry.
                    nullable: true
                    properties:
                      ref:
                        description: A tag, or a digest such as `sha256:...`. Defaults to `latest`.
                        maxLength: 255
                        nullable: true
                        type: string
                        x-kubernetes-validations:
                        - message: must be a tag, or a whole digest such as sha256:...
                          rule: >-
                            self.matches('^([A-Za-z0-9_][A-Za-z0-9_.-]*|sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$')
                      secretRef:
                        description: >-
                          A pull Secret with `.dockerconfigjson`, or one with `username` and `password`;
                          and `ca.crt`.
                        nullable: true
                        properties:
                          name:
                            description: The name of an object in the Workspace's namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - name
                        type: object
                      url:
                        description: "`oci://host/repository`."
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must be oci://host/repository, with the tag or digest in ref
                          rule: self.matches('^oci://[^/@[:space:]]+/[^:@?[:space:]]+$')
                    required:
                    - url
                    type: object
                  path:
                    description: The root module's folder in the source. Defaults to its top.
                    maxLength: 1024
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be relative, with no `..`
                      rule: "!self.startsWith('/') && !self.matches('(^|/)[.][.](/|$)')"
                type: object
                x-kubernetes-validations:
                - message: set exactly one of files, configMap, git, oci, flux and module
                  rule: "[has(self.files), has(self.configMap), has(self.git), has(self.oci), has(self.flux), has(self.module)].exists_one(given, given)"
              state:
                default:
                  ignoreBackend: false
                  mustExist: false
                description: Which state the Workspace uses.
                properties:
                  adoptFrom:
                    description: |-
                      Renames a Workspace: takes over the state of the one of this name, which may be gone, and stops that one. It
                      waits as `mustExist` does. With the chart's policy, setting it needs the verb `approve` on the other Workspace.
                    maxLength: 63
                    nullable: true
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  ignoreBackend:
                    default: false
                    description: Runs although the module declares a backend that keeps its state elsewhere.
                    type: boolean
                  mustExist:
                    default: false
                    description: Waits for a state to appear, and never plans from nothing.
                    type: boolean
                  secretSuffix:
                    description: |-
                      The state is the Secret `tfstate-<terraformWorkspace>-<secretSuffix>`. Immutable. Defaults to the Workspace's
                      name, with `-state` added if that ends in a dash and a number.
                    maxLength: 63
                    nullable: true
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    x-kubernetes-validations:
                    - message: may not end in a dash and a number, as the parts of a split state do
                      rule: "!self.matches('-[0-9]+$')"
                type: object
                x-kubernetes-validations:
                - message: secretSuffix is immutable
                  rule: "has(self.secretSuffix) ? has(oldSelf.secretSuffix) && self.secretSuffix == oldSelf.secretSuffix : !has(oldSelf.secretSuffix)"
              suspend:
                default: false
                description: >-
                  Makes no new Plan, and holds an approved one whose apply has not started.
                  One-off Plans still run.
                type: boolean
              terraformWorkspace:
                default: default
                description: The value of `terraform.workspace`, and a part of the state's name. Immutable.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                x-kubernetes-validations:
                - message: is immutable
                  rule: self == oldSelf
              varFiles:
                description: >-
                  Variable files, relative to the root module. They win over those that are
                  loaded by themselves.
                items:
                  type: string
                maxItems: 100
                type: array
              variables:
                description: >-
                  Values of the root module's variables. They win over `variablesFrom` and
                  `varFiles`.
                items:
                  not:
                    required:
                    - value
                    - valueFrom
                  properties:
                    name:
                      description: A variable that the root module declares.
                      maxLength: 256
                      minLength: 1
                      type: string
                    value:
                      description: Any JSON. Set this or `valueFrom`; with neither, the value is null.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    valueFrom:
                      description: |-
                        Another Workspace's output, or text that is read as `-var` reads it: as it is for a string, and as HCL or JSON
                        for a collection.
                      nullable: true
                      properties:
                        configMapKeyRef:
                          description: A key of a ConfigMap.
                          nullable: true
                          properties:
                            key:
                              description: One of its keys.
                              type: string
                            name:
                              description: The name of an object in the Workspace's namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - key
                          - name
                          type: object
                        outputRef:
                          description: >-
                            An output of another Workspace, as it was last applied. It keeps its type, and
                            stays sensitive if it is.
                          nullable: true
                          properties:
                            key:
                              description: The output's name.
                              maxLength: 256
                              minLength: 1
                              type: string
                            name:
                              description: The Workspace's name.
                              maxLength: 63
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            namespace:
                              description: >-
                                Another namespace than this one. That Workspace must name this one's in
                                `outputs.allowedNamespaces`.
                              maxLength: 63
                              nullable: true
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - key
                          - name
                          type: object
                        secretKeyRef:
                          description: A key of a Secret. The value is sensitive.
                          nullable: true
                          properties:
                            key:
                              description: One of its keys.
                              type: string
                            name:
                              description: The name of an object in the Workspace's namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - key
                          - name
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of secretKeyRef, configMapKeyRef and outputRef
                        rule: "[has(self.secretKeyRef), has(self.configMapKeyRef), has(self.outputRef)].exists_one(given, given)"
                  required:
                  - name
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              variablesFrom:
                description: |-
                  Secrets and ConfigMaps whose keys set the variables of the same names. Other keys are ignored, and later
                  entries win.
                items:
                  properties:
                    configMapRef:
                      description: A ConfigMap.
                      nullable: true
                      properties:
                        name:
                          description: The name of an object in the Workspace's namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                      required:
                      - name
                      type: object
                    secretRef:
                      description: A Secret. Its values are sensitive.
                      nullable: true
                      properties:
                        name:
                          description: The name of an object in the Workspace's namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                      required:
                      - name
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of secretRef and configMapRef
                    rule: has(self.secretRef) != has(self.configMapRef)
                maxItems: 100
                type: array
            required:
            - source
            type: object
          status:
            default:
              observedGeneration: -1
            description: What the controller last saw.
            nullable: true
            properties:
              applyAttempts:
                description: How many applies have started. Each makes every earlier Plan stale.
                format: int64
                nullable: true
                type: integer
              baseline:
                description: >-
                  What was last in place. A Plan that has changes although it is made from just
                  that has found drift.
                nullable: true
                properties:
                  confirmed:
                    default: false
                    description: >-
                      Whether a Plan has found no changes since the last apply, which shows that the
                      module converges.
                    type: boolean
                  corrections:
                    default: 0
                    description: >-
                      How many applies in a row have corrected drift, with no check between them that
                      found none.
                    format: int32
                    type: integer
                  digest:
                    default: ""
                    description: Stands for the inputs, the revision and the number of applies.
                    type: string
                type: object
              conditions:
                description: |-
                  `Ready`, and `Reconciling` or `Stalled` while one holds. `Drifted` tells of changes made outside loam, and
                  `SourceReady` of a source that can move.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              currentPlan:
                description: >-
                  The newest Plan that the controller made, but for drift checks that found
                  nothing new.
                nullable: true
                type: string
              deferred:
                description: How many things the last applied round held back. Unset after the last round.
                format: int64
                nullable: true
                type: integer
              lastAppliedPlan:
                description: The last Plan that was applied in full.
                nullable: true
                type: string
              lastAppliedRevision:
                description: The last revision that was applied in full, or found to need no change.
                nullable: true
                type: string
              lastAttemptedRevision:
                description: The revision of the source that was last planned, such as `main@sha1:...`.
                nullable: true
                type: string
              lastDriftCheckAt:
                description: When the last drift check started.
                format: date-time
                nullable: true
                type: string
              lastHandledReconcileAt:
                description: The value of the `requestedAt` annotation that was last acted on.
                nullable: true
                type: string
              observedGeneration:
                default: 0
                description: >-
                  The generation that this status describes. It starts at -1, so that a new
                  Workspace is not taken as ready.
                format: int64
                type: integer
              outputs:
                description: The root module's outputs, but never a sensitive one.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              outputsSecret:
                description: The Secret that holds the outputs.
                nullable: true
                type: string
              resourceCount:
                description: How many managed objects the state holds.
                format: int64
                nullable: true
                type: integer
              stateLineage:
                description: >-
                  The lineage of the state. While it holds resources, no other is accepted in its
                  place.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: Workspace
        type: object
        x-kubernetes-validations:
        - message: a Workspace's name is at most 63 characters
          rule: size(self.metadata.name) <= 63
        - message: spec.state.adoptFrom must name another Workspace
          rule: "!has(self.spec.state.adoptFrom) || self.spec.state.adoptFrom != self.metadata.name"
    served: true
    storage: true
    subresources:
      status: {}
