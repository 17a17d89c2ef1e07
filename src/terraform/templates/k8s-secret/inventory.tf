# The inventory's entries, with every default filled in.

locals {
  inventory   = yamldecode(file(var.inventory_file))
  environment = local.inventory.environments[var.environment]
  constants   = merge(try(local.inventory.constants, null), try(local.environment.constants, null), {})

  # A field that is null is one that is not there.
  entries = [
    for entry in try(concat(local.environment.secrets, []), []) :
    { for field, value in entry : field => value if value != null }
  ]
  yes = ["true", "yes", "y", "on"]

  secrets = {
    for entry in local.entries : try(entry.resource_key, entry.name) => {
      name      = tostring(entry.name)
      namespace = tostring(entry.namespace)
      type      = try(entry.type, "opaque")
      k8s_type  = try(entry.k8s_type, try(entry.type, "") == "dockerconfigjson" ? "kubernetes.io/dockerconfigjson" : "Opaque")

      adopt     = contains(local.yes, lower(try(entry.adopt, false)))
      merge     = contains(local.yes, lower(try(entry.merge, false)))
      immutable = contains(local.yes, lower(try(entry.immutable, false)))
      ignores_data = contains(local.yes, lower(try(entry.frozen, false))) || try(
        contains(concat(local.yes, ["all"]), lower(entry.lifecycle.ignore_changes)),
        length(entry.lifecycle.ignore_changes) > 0,
        false,
      )

      # Only data that is stored, or written in the entry, can go through write-only arguments.
      write_only = local.is_write_only && (
        (contains(local.yes, lower(try(entry.adopt, false))) && !contains(local.yes, lower(try(entry.merge, false)))) ||
        (try(entry.type, "opaque") == "opaque" && length(try(entry.constant_keys, {})) + length(try(entry.credential_keys, {})) == 0)
      )

      labels          = { for key, value in try(entry.labels, {}) : key => tostring(value) if value != null }
      annotations     = { for key, value in try(entry.annotations, {}) : key => tostring(value) if value != null }
      custom_keys     = { for key, value in try(entry.custom_keys, {}) : key => tostring(value) if value != null }
      constant_keys   = try(entry.constant_keys, {})
      credential_keys = try(entry.credential_keys, {})
      random_keys     = try(entry.random_keys, {})
      dependencies    = try(entry.dependencies, {})
    }
  }
}
