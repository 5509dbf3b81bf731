{{- $name := include "loam.name" . }}
{{- $scope := .Values.controller.watchNamespace }}
{{- $kind := ternary "ClusterRole" "Role" (empty $scope) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "loam.labels" . | nindent 4 }}
---
# Kubernetes lets the controller grant a run only what it holds itself, so it needs neither `escalate` nor `bind`.
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}-controller
  {{- with $scope }}
  namespace: {{ . }}
  {{- end }}
  labels: {{- include "loam.labels" . | nindent 4 }}
rules:
  # `approve` is for Workspaces whose policy is Auto, or that name a digest. `patch` is for the finalizer, and
  # `create` for a dry run, which tells the deletion of a Workspace from that of its CRD.
  - apiGroups: [loam.dev]
    resources: [workspaces]
    verbs: [get, list, watch, create, patch, approve]
  - apiGroups: [loam.dev]
    resources: [plans]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [loam.dev]
    resources: [workspaces/status, plans/status]
    verbs: [update]
  # Inputs, saved plans and state. Only their metadata is watched.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, ocirepositories, buckets]
    verbs: [get, list, watch]
  {{- if or (.Values.runner.cache).claimName (.Values.runner.cache).claimSpec }}
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, create]
  {{- end }}
  # A state that goes with its namespace is told from one that a person deletes.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # State locks, and leader election.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  # Each run has an identity of its own.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [list, create, patch, delete]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    verbs: [create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, create, patch, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}-controller
  {{- with $scope }}
  namespace: {{ . }}
  {{- end }}
  labels: {{- include "loam.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}-controller}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}
{{- if and $scope (ne $scope .Release.Namespace) (include "loam.stateCopies" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-state-copies
  namespace: {{ .Release.Namespace }}
  labels: {{- include "loam.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-state-copies
  namespace: {{ .Release.Namespace }}
  labels: {{- include "loam.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-state-copies}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}
{{- end }}
