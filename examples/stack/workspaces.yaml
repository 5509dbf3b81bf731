# Three Workspaces that pass outputs down a chain, and are destroyed from its end. docs/dependencies.md walks through it.
apiVersion: loam.dev/v1alpha1
kind: Workspace
metadata:
  name: network
spec:
  deletionPolicy: Destroy
  variables:
    - {name: zones, value: [a, b]}
  source:
    files:
      main.tf: |
        variable "zones" { type = set(string) }
        resource "random_id" "subnet" {
          for_each    = var.zones
          byte_length = 4
        }
        output "subnets" { value = { for zone, subnet in random_id.subnet : zone => "subnet-${subnet.hex}" } }
---
apiVersion: loam.dev/v1alpha1
kind: Workspace
metadata:
  name: database
spec:
  deletionPolicy: Destroy
  approval:
    policy: Auto
    autoWhen: summary.destroy == 0
  variables:
    - {name: subnets, valueFrom: {outputRef: {name: network, key: subnets}}}
  source:
    files:
      main.tf: |
        variable "subnets" { type = map(string) }
        resource "random_password" "admin" { length = 24 }
        resource "random_pet" "replica" {
          for_each = var.subnets
          keepers  = { subnet = each.value }
        }
        output "hosts" { value = [for replica in random_pet.replica : "${replica.id}.db.example.com"] }
        output "password" {
          value     = random_password.admin.result
          sensitive = true
        }
---
apiVersion: loam.dev/v1alpha1
kind: Workspace
metadata:
  name: service
spec:
  deletionPolicy: Destroy
  approval:
    policy: Auto
  variables:
    - {name: hosts, valueFrom: {outputRef: {name: database, key: hosts}}}
    - {name: password, valueFrom: {outputRef: {name: database, key: password}}}
  outputs:
    secretName: service-env
  source:
    files:
      main.tf: |
        variable "hosts" { type = list(string) }
        variable "password" { type = string }
        resource "terraform_data" "release" { input = var.hosts }
        output "DATABASE_URL" { value = "postgres://admin:${urlencode(var.password)}@${join(",", var.hosts)}/app" }
