# The inventory's entries, with every default filled in.

locals {
  inventory   = yamldecode(file(var.inventory_file))
  environment = local.inventory.environments[var.environment]
  constants   = merge(try(local.inventory.constants, null), try(local.environment.constants, null), {})

  defaults = {
    type            = "opaque"
    k8s_type        = null
    adopt           = false
    merge           = false
    immutable       = false
    frozen          = false
    lifecycle       = { ignore_changes = false }
    labels          = {}
    annotations     = {}
    custom_keys     = {}
    constant_keys   = {}
    credential_keys = {}
    random_keys     = {}
    dependencies    = {}
  }

  # A field that is null is one that is not there.
  entries = [
    for entry in try(concat(local.environment.secrets, []), []) :
    merge(local.defaults, { resource_key = entry.name }, { for field, value in entry : field => value if value != null })
  ]
  yes = ["true", "yes", "y", "on"]

  secrets = {
    for entry in local.entries : entry.resource_key => {
      name      = tostring(entry.name)
      namespace = tostring(entry.namespace)
      type      = entry.type
      k8s_type  = entry.k8s_type != null ? entry.k8s_type : entry.type == "dockerconfigjson" ? "kubernetes.io/dockerconfigjson" : "Opaque"

      adopt     = contains(local.yes, lower(entry.adopt))
      merge     = contains(local.yes, lower(entry.merge))
      immutable = contains(local.yes, lower(entry.immutable))
      ignores_data = contains(local.yes, lower(entry.frozen)) || try(
        contains(concat(local.yes, ["all"]), lower(entry.lifecycle.ignore_changes)),
        length(entry.lifecycle.ignore_changes) > 0,
        false,
      )

      # Only data that is stored, or written in the entry, can go through write-only arguments.
      write_only = local.is_write_only && (
        (contains(local.yes, lower(entry.adopt)) && !contains(local.yes, lower(entry.merge))) ||
        (entry.type == "opaque" && length(entry.constant_keys) + length(entry.credential_keys) == 0)
      )

      labels          = { for key, value in entry.labels : key => tostring(value) if value != null }
      annotations     = { for key, value in entry.annotations : key => tostring(value) if value != null }
      custom_keys     = { for key, value in entry.custom_keys : key => tostring(value) if value != null }
      constant_keys   = entry.constant_keys
      credential_keys = entry.credential_keys
      random_keys     = entry.random_keys
      dependencies    = entry.dependencies
    }
  }
}
