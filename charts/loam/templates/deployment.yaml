apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "loam.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "loam.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.controller.replicas }}
  selector:
    matchLabels: {{- include "loam.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "loam.labels" . | nindent 8 }}
      annotations: {{ toJson .Values.controller.podAnnotations }}
    spec:
      serviceAccountName: {{ include "loam.name" . }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.controller.nodeSelector }}
      tolerations: {{ toJson .Values.controller.tolerations }}
      affinity: {{ toJson .Values.controller.affinity }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: {{ include "loam.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/usr/local/bin/loam, controller]
          args:
            - --runner=job
            - {{ printf "--runner-image=%s" (.Values.runner.image | default (include "loam.image" .)) | quote }}
            - --runner-image-pull-policy={{ .Values.image.pullPolicy }}
            - --max-runs={{ int .Values.runner.maxRuns }}
            - --metrics-address=0.0.0.0:8080
            - --log-format={{ .Values.controller.logFormat | default "json" }}
            {{- range .Values.runner.allowedProviders }}
            - {{ printf "--allow-provider=%s" . | quote }}
            {{- end }}
            {{- if .Values.runner.forbidProvisioners }}
            - --forbid-provisioners
            {{- end }}
            {{- with .Values.controller.otlpEndpoint }}
            - {{ printf "--runner-env=OTEL_EXPORTER_OTLP_ENDPOINT=%s" . | quote }}
            {{- end }}
            {{- with .Values.runner.pluginDir }}
            - {{ printf "--plugin-dir=%s" . | quote }}
            {{- end }}
            {{- with .Values.runner.providerMirror }}
            - {{ printf "--provider-mirror=%s" . | quote }}
            {{- end }}
            {{- if or (.Values.runner.cache).claimName (.Values.runner.cache).claimSpec }}
            - {{ printf "--cache-claim=%s" ((.Values.runner.cache).claimName | default "loam-cache") | quote }}
            {{- end }}
            {{- with (.Values.runner.cache).claimSpec }}
            - {{ printf "--cache-claim-spec=%s" (toJson .) | quote }}
            {{- end }}
            {{- range $name, $value := .Values.runner.env }}
            - {{ printf "--runner-env=%s=%v" $name $value | quote }}
            {{- end }}
            {{- with .Values.runner.podTemplate }}
            - {{ printf "--runner-pod-template=%s" (toJson .) | quote }}
            {{- end }}
            {{- if .Values.runner.caCertificates }}
            - --ca-file=/etc/loam/ca.crt
            {{- end }}
            {{- if not (include "loam.stateCopies" .) }}
            - --no-state-copies
            {{- end }}
            {{- with .Values.controller.watchNamespace }}
            - {{ printf "--namespace=%s" . | quote }}
            {{- end }}
            {{- with .Values.controller.selector }}
            - {{ printf "--selector=%s" . | quote }}
            {{- end }}
          env:
            - {name: LOAM_LOG, value: "warn,loam={{ .Values.controller.logLevel }}"}
            {{- with .Values.controller.otlpEndpoint }}
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote . }}}
            {{- end }}
            {{- with .Values.runner.caCertificates }}
            # The file is read once, so a change must start a new Pod.
            - {name: CA_CHECKSUM, value: {{ sha256sum . | quote }}}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          resources: {{ toJson .Values.controller.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- if .Values.runner.caCertificates }}
          volumeMounts:
            - {name: ca, mountPath: /etc/loam, readOnly: true}
      volumes:
        - {name: ca, configMap: {name: {{ include "loam.name" . }}-ca}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "loam.name" . }}-ca
  namespace: {{ .Release.Namespace }}
  labels: {{- include "loam.labels" . | nindent 4 }}
data:
  ca.crt: {{ quote .Values.runner.caCertificates }}
          {{- end }}
