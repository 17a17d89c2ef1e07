# The Secrets that sadopt manages, beside this root's own. `sadopt apply` and `sadopt exec --` run
# Terraform here, and set the variables below.

variable "sadopt_secret_values_file" {
  description = "The path of the decrypted values file. Run Terraform through `sadopt exec --` to have it set."
  type        = string
}

variable "sadopt_docker_registry_username" {
  type    = string
  default = ""
}

variable "sadopt_docker_registry_password" {
  type      = string
  default   = ""
  sensitive = true
}

module "sadopt" {
  source = "@MODULE@"

  environment        = "@ENVIRONMENT@"
  inventory_file     = "${path.module}/@INVENTORY@"
  secret_values_file = var.sadopt_secret_values_file

  docker_registry_username = var.sadopt_docker_registry_username
  docker_registry_password = var.sadopt_docker_registry_password

  # Other resources' outputs go here: databases, kafka_users, rabbitmq, buckets, service_accounts.
}
