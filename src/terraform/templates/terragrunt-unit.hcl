# The Secrets of one environment. `sadopt apply` applies it, and `sadopt exec --` runs any other
# Terragrunt command here.

include "root" {
  path = "${get_terragrunt_dir()}/@PARENT@"
}

terraform {
  source = "@MODULE@"
}

inputs = {
  environment        = "@ENVIRONMENT@"
  inventory_file     = "${get_terragrunt_dir()}/@INVENTORY@"
  secret_values_file = get_env("INFRA_SECRET_VALUES_FILE")

  docker_registry_username = get_env("DOCKER_REGISTRY_USERNAME", "")
  docker_registry_password = get_env("DOCKER_REGISTRY_PASSWORD", "")

  # Other units' outputs go here: databases, kafka_users, rabbitmq, buckets, service_accounts.
}
