# Rotates the password of examples/quickstart. A one-off Plan always waits for approval.
apiVersion: loam.dev/v1alpha1
kind: Plan
metadata:
  name: rotate-password
spec:
  workspace: quickstart
  replace: [random_password.database]
