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
      config_path    = "~/.kube/config"
      config_context = "${get_env("KUBE_CONTEXT")}"
    }
  EOT
}
