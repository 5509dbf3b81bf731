# A module with its own provider block can be removed.
#
#   loam init && loam apply -var kubeconfig=$HOME/.kube/config
#
# Then delete the module block and run the same apply. The ConfigMap is deleted from the cluster that it was made in.

variable "kubeconfig" {
  type = string
}

variable "name" {
  default = "greeting"
}

module "greeting" {
  source     = "./greeting"
  kubeconfig = var.kubeconfig
  name       = var.name
}
