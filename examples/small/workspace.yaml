# Ten resources from three providers, applied with no review.
apiVersion: loam.dev/v1alpha1
kind: Workspace
metadata:
  name: small
spec:
  approval:
    policy: Auto
  source:
    files:
      main.tf: |
        resource "random_pet" "name" {}
        resource "random_password" "db" { length = 24 }
        resource "tls_private_key" "ca" { algorithm = "ED25519" }
        resource "null_resource" "member" {
          count    = 7
          triggers = { name = "${random_pet.name.id}-${count.index}" }
        }
        output "name" { value = random_pet.name.id }
