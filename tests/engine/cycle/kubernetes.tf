terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}

variable "kubeconfig" {
  type = string
}

variable "name" {
  type = string
}

provider "kubernetes" {
  config_path = var.kubeconfig
}

locals {
  labels = { app = var.name }
}

resource "kubernetes_config_map_v1" "settings" {
  for_each = toset(["a", "b"])

  metadata {
    name   = "${var.name}-${each.key}"
    labels = local.labels
  }
  data = { key = each.key }
}

resource "kubernetes_secret_v1" "write_only" {
  metadata {
    name = var.name
  }
  data_wo          = { password = "NEVER-STORED" }
  data_wo_revision = 1
}

# Nested blocks, on the old SDK.
resource "kubernetes_deployment_v1" "app" {
  wait_for_rollout = false

  metadata {
    name = var.name
  }
  spec {
    replicas = 0
    selector {
      match_labels = local.labels
    }
    template {
      metadata {
        labels = local.labels
      }
      spec {
        container {
          name  = "app"
          image = "example.invalid/app"
          dynamic "env_from" {
            for_each = kubernetes_config_map_v1.settings
            content {
              config_map_ref {
                name = env_from.value.metadata[0].name
              }
            }
          }
        }
      }
    }
  }
}

# Dynamic types, with a value that is unknown until apply.
resource "kubernetes_manifest" "role" {
  manifest = {
    apiVersion = "rbac.authorization.k8s.io/v1"
    kind       = "Role"
    metadata   = { name = var.name, namespace = "default" }
    rules = [{
      apiGroups     = [""]
      resources     = ["configmaps"]
      resourceNames = [kubernetes_config_map_v1.settings["a"].metadata[0].uid]
      verbs         = ["get"]
    }]
  }
}

resource "kubernetes_manifest" "decoded" {
  manifest = provider::kubernetes::manifest_decode(<<-YAML
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: ${var.name}, namespace: default}
    data: {key: value}
  YAML
  )
}

data "kubernetes_config_map_v1" "read_back" {
  metadata {
    name = kubernetes_manifest.decoded.object.metadata.name
  }
}

output "read_back" {
  value = data.kubernetes_config_map_v1.read_back.data
}
