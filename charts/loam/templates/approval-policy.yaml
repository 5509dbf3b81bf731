{{- if .Values.approvalPolicy }}
{{- $name := include "loam.name" . }}
# RBAC cannot guard one field, so these policies ask it for the verb `approve` on the Workspace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-approve-plan
  labels: {{- include "loam.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [loam.dev], apiVersions: ["*"], resources: [plans], operations: [CREATE, UPDATE]}
  validations:
    - expression: >-
        object.spec.?approved == (oldObject == null ? optional.none() : oldObject.spec.?approved)
        || authorizer.group('loam.dev').resource('workspaces').namespace(request.namespace)
          .name(object.spec.workspace).check('approve').allowed()
      reason: Forbidden
      message: approving or rejecting a Plan needs the verb "approve" on its Workspace, which loam-approver gives
    - expression: >-
        object.spec.?approvedBy == (oldObject == null ? optional.none() : oldObject.spec.?approvedBy)
        || object.spec.?approvedBy.orValue('') == request.userInfo.username
      reason: Forbidden
      messageExpression: "'approvedBy must be your own user name, ' + request.userInfo.username"
    - expression: "!object.metadata.?annotations[?'loam.dev/policy-probe'].hasValue()"
      reason: Forbidden
      message: the controller sets loam.dev/policy-probe in a dry run, to learn that this policy is in force
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-approve-auto
  labels: {{- include "loam.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [loam.dev], apiVersions: ["*"], resources: [workspaces], operations: [CREATE, UPDATE]}
  variables:
    - name: isApprover
      expression: >-
        authorizer.group('loam.dev').resource('workspaces').namespace(request.namespace)
          .name(object.metadata.name).check('approve').allowed()
  validations:
    - expression: >-
        object.spec.approval.policy != 'Auto'
        || (oldObject != null && oldObject.spec.approval.policy == 'Auto')
        || variables.isApprover
      reason: Forbidden
      message: setting approval.policy to Auto needs the verb "approve" on the Workspace, which loam-approver gives
    # Removing it widens what is approved, unless nothing is.
    - expression: >-
        object.spec.approval.?autoWhen == (oldObject == null ? optional.none() : oldObject.spec.approval.?autoWhen)
        || (!has(object.spec.approval.autoWhen) && object.spec.approval.policy != 'Auto'
          && object.spec.?driftPolicy.orValue('') != 'Correct')
        || variables.isApprover
      reason: Forbidden
      message: changing approval.autoWhen needs the verb "approve" on the Workspace, which loam-approver gives
    - expression: >-
        !has(object.spec.approval.digest)
        || (oldObject != null && oldObject.spec.approval.?digest == object.spec.approval.?digest)
        || variables.isApprover
      reason: Forbidden
      message: setting approval.digest needs the verb "approve" on the Workspace, which loam-approver gives
    {{- range $field, $value := dict "driftPolicy" "Correct" "deletionPolicy" "Destroy" }}
    - expression: >-
        object.spec.?{{ $field }}.orValue('') != '{{ $value }}'
        || (oldObject != null && oldObject.spec.?{{ $field }}.orValue('') == '{{ $value }}')
        || variables.isApprover
      reason: Forbidden
      message: setting {{ $field }} to {{ $value }} needs the verb "approve" on the Workspace, which loam-approver gives
    {{- end }}
    - expression: >-
        !object.spec.?allowPreviews.orValue(false)
        || (oldObject != null && oldObject.spec.?allowPreviews.orValue(false))
        || variables.isApprover
      reason: Forbidden
      message: setting allowPreviews needs the verb "approve" on the Workspace, which loam-approver gives
    - expression: >-
        !has(object.spec.state.adoptFrom)
        || (oldObject != null && oldObject.spec.state.?adoptFrom == object.spec.state.?adoptFrom)
        || authorizer.group('loam.dev').resource('workspaces').namespace(request.namespace)
          .name(object.spec.state.adoptFrom).check('approve').allowed()
      reason: Forbidden
      message: taking over a state needs the verb "approve" on the Workspace that has it, which loam-approver gives
{{- range list "approve-plan" "approve-auto" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-{{ . }}
  labels: {{- include "loam.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}-{{ . }}
  validationActions: [Deny]
  {{- with $.Values.controller.watchNamespace }}
  matchResources:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ quote . }}}
  {{- end }}
{{- end }}
{{- end }}
