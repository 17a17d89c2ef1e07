include "root" {
  path = find_in_parent_folders()
}

terraform {
  source = "../../../modules/k8s-secret"
}

locals {
  environment = read_terragrunt_config(find_in_parent_folders("env.hcl")).locals.environment
  secrets     = yamldecode(file(find_in_parent_folders("infrastructure.yaml"))).environments[local.environment].secrets
  values      = try(yamldecode(sops_decrypt_file(find_in_parent_folders("infrastructure-secrets.yaml"))), {})
}

inputs = {
  secrets       = local.secrets
  secret_values = try(local.values.environments[local.environment].secret_values, {})
}
