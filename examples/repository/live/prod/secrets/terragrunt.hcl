include "root" {
  path = "${get_terragrunt_dir()}/../../terragrunt.hcl"
}

terraform {
  source = "../../../modules/k8s-secret"
}

dependencies {
  paths = ["../namespace"]
}

locals {
  env = read_terragrunt_config(find_in_parent_folders("env.hcl")).locals
}

inputs = merge(local.env.cloud_outputs, {
  environment        = local.env.environment
  inventory_file     = find_in_parent_folders("infrastructure.yaml")
  secret_values_file = get_env("INFRA_SECRET_VALUES_FILE")
})
