# The Secrets of one environment. `sadopt apply` and `sadopt exec --` run Terraform here, and set the
# variables below. Give the state a backend that is kept private.

variable "kube_context" {
  description = "The kubeconfig context. It is required so that the current one never decides."
  type        = string
}

variable "secret_values_file" {
  description = "The path of the decrypted values file."
  type        = string
}

variable "docker_registry_username" {
  type    = string
  default = ""
}

variable "docker_registry_password" {
  type      = string
  default   = ""
  sensitive = true
}

terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}

provider "kubernetes" {
  config_context = var.kube_context
}

module "secrets" {
  source = "@MODULE@"

  environment        = "@ENVIRONMENT@"
  inventory_file     = "${path.module}/@INVENTORY@"
  secret_values_file = var.secret_values_file

  docker_registry_username = var.docker_registry_username
  docker_registry_password = var.docker_registry_password

  # Other units' outputs go here: databases, kafka_users, rabbitmq, buckets, service_accounts.
}
