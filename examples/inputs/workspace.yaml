# The module is in a ConfigMap, and its variables come from three places. An edit to any of them makes a new Plan.
apiVersion: v1
kind: ConfigMap
metadata:
  name: service-module
data:
  main.tf: |
    variable "name" { type = string }
    variable "ports" { type = list(number) }
    variable "token" { type = string }

    resource "terraform_data" "service" {
      input = { name = var.name, ports = var.ports, token = var.token }
    }

    output "addresses" {
      value = [for port in var.ports : "${var.name}:${port}"]
    }

    # Sensitive, since it is made from a Secret.
    output "header" {
      value = "Bearer ${var.token}"
    }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: service-settings
data:
  ports: "[80, 443]"
---
apiVersion: v1
kind: Secret
metadata:
  name: service
stringData:
  token: not-a-real-token
---
apiVersion: loam.dev/v1alpha1
kind: Workspace
metadata:
  name: service
spec:
  source:
    configMap: {name: service-module}
  variablesFrom:
    - configMapRef: {name: service-settings}
  variables:
    - {name: name, value: shop}
    - name: token
      valueFrom:
        secretKeyRef: {name: service, key: token}
