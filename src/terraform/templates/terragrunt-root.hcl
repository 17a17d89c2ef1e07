# What every unit includes. Give the state a backend that is kept private.

remote_state {
  backend = "local"
  config  = { path = "${get_terragrunt_dir()}/terraform.tfstate" }

  generate = {
    path      = "backend.tf"
    if_exists = "overwrite_terragrunt"
  }
}

# KUBE_CONTEXT is required so that the current context never decides. `sadopt exec` sets it.
generate "provider" {
  path      = "provider.tf"
  if_exists = "overwrite_terragrunt"
  contents  = <<-EOT
    provider "kubernetes" {
      config_context = ${jsonencode(get_env("KUBE_CONTEXT"))}
    }
  EOT
}
