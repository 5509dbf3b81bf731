# Needs no cloud account: every resource here exists only in the state.
apiVersion: loam.dev/v1alpha1
kind: Workspace
metadata:
  name: quickstart
spec:
  variables:
    - {name: members, value: [api, web, worker]}
  source:
    files:
      main.tf: |
        variable "members" {
          type = set(string)
        }

        resource "random_pet" "cluster" {}

        resource "random_password" "database" {
          length = 24
        }

        resource "tls_private_key" "signing" {
          algorithm = "ED25519"
        }

        resource "null_resource" "member" {
          for_each = var.members
          triggers = { name = "${random_pet.cluster.id}-${each.key}" }
        }

        output "cluster" {
          value = random_pet.cluster.id
        }

        output "members" {
          value = [for member in null_resource.member : member.triggers.name]
        }

        output "password" {
          value     = random_password.database.result
          sensitive = true
        }
