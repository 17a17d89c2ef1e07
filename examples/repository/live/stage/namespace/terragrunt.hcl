include "root" {
  path = "${get_terragrunt_dir()}/../../terragrunt.hcl"
}

terraform {
  source = "../../../modules/k8s-namespace"
}

locals {
  env       = read_terragrunt_config(find_in_parent_folders("env.hcl")).locals
  inventory = yamldecode(file(find_in_parent_folders("infrastructure.yaml")))
}

inputs = {
  namespaces = local.inventory.environments[local.env.environment].namespaces
}
