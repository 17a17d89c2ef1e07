# What every unit includes: its state, and the cluster. sadopt sets KUBE_CONTEXT.
generate "provider" {
  path      = "provider.tf"
  if_exists = "overwrite_terragrunt"
  contents  = <<-EOT
    terraform {
      backend "local" {
        path = "${get_terragrunt_dir()}/terraform.tfstate"
      }
    }

    provider "kubernetes" {
      config_context = ${jsonencode(get_env("KUBE_CONTEXT"))}
    }
  EOT
}
