# A module as a team writes it for itself: Opaque text Secrets only, no guards, and computed
# values wherever the stored ones are missing.

terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}

variable "secrets" {
  type = any
}

variable "secret_values" {
  type = map(map(string))
}

resource "kubernetes_secret" "this" {
  for_each = { for secret in var.secrets : try(secret.resource_key, secret.name) => secret }

  metadata {
    name      = each.value.name
    namespace = each.value.namespace
  }

  data = try(
    { for key, value in var.secret_values[each.key] : key => base64decode(value) },
    each.value.custom_keys,
    {},
  )

  wait_for_service_account_token = false
}
