apiVersion: v2
name: loam
description: A Kubernetes operator with its own Terraform-compatible engine
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.32.0-0"
keywords: [terraform, opentofu, infrastructure]
