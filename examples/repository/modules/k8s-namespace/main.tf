terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}

variable "namespaces" {
  description = "The inventory's `namespaces`."
  type = list(object({
    name        = string
    labels      = optional(map(string))
    annotations = optional(map(string))
  }))
}

resource "kubernetes_namespace_v1" "this" {
  for_each = { for namespace in var.namespaces : namespace.name => namespace }

  metadata {
    name        = each.key
    labels      = each.value.labels
    annotations = each.value.annotations
  }
}
