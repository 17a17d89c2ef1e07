# The write-only form of the module, which keeps stored values out of the state and out of plans.
# It applies to each environment whose values have a revision key.
#
# Never import into these resources, and never move a Secret between them and those of main.tf. An
# import reads the values into the state, and a move empties the Secret. `sadopt apply` does both
# jobs in the state itself.

terraform {
  required_version = ">= 1.11.0"
}

locals {
  revision_key  = try(local.values_file.environments[var.environment].secret_values["sadopt:terraform"].revision_key, "")
  is_write_only = local.revision_key != ""

  write_only_keys         = { for key, secret in local.secrets : key => true if secret.write_only && !secret.adopt }
  write_only_adopted_keys = { for key, secret in local.secrets : key => true if secret.write_only && secret.adopt }

  # Text goes in here too. Each write replaces all of the live data, so a second map would lose its keys.
  write_only_data = {
    for key, secret in local.secrets : key => merge(
      { for name, value in secret.custom_keys : name => base64encode(value) if local.computes[key] },
      local.stored_values[key],
    ) if secret.write_only
  }

  # The provider writes the data whenever its revision changes. This one is a keyed hash of the data,
  # cut to 52 bits because the provider rounds larger numbers.
  revisions = {
    for key, data in local.write_only_data : key => local.secrets[key].ignores_data ? 1 : 1 + parseint(substr(sha256(jsonencode(
      [local.revision_key, local.secrets[key].namespace, local.secrets[key].name, data]
    )), 0, 13), 16)
  }
}

# Made here. Labels and annotations follow the inventory.
resource "kubernetes_secret_v1" "write_only" {
  for_each = local.write_only_keys

  metadata {
    name        = local.secrets[each.key].name
    namespace   = local.secrets[each.key].namespace
    labels      = local.secrets[each.key].labels
    annotations = local.secrets[each.key].annotations
  }

  type                    = local.secrets[each.key].k8s_type
  immutable               = local.secrets[each.key].immutable
  binary_data_wo          = local.write_only_data[each.key]
  binary_data_wo_revision = local.revisions[each.key]

  wait_for_service_account_token = false

  lifecycle {
    prevent_destroy = true
    ignore_changes  = [metadata[0].generate_name]

    precondition {
      condition     = local.problems[each.key] == ""
      error_message = local.problems[each.key]
    }
  }
}

# Adopted. Its labels and annotations stay as they are.
resource "kubernetes_secret_v1" "write_only_adopted" {
  for_each = local.write_only_adopted_keys

  metadata {
    name        = local.secrets[each.key].name
    namespace   = local.secrets[each.key].namespace
    labels      = local.secrets[each.key].labels
    annotations = merge(local.stored_annotations[each.key], local.secrets[each.key].annotations)
  }

  type                    = local.secrets[each.key].k8s_type
  immutable               = local.secrets[each.key].immutable
  binary_data_wo          = local.write_only_data[each.key]
  binary_data_wo_revision = local.revisions[each.key]

  wait_for_service_account_token = false

  lifecycle {
    prevent_destroy = true
    ignore_changes  = [metadata[0].labels, metadata[0].annotations, metadata[0].generate_name]

    precondition {
      condition     = local.problems[each.key] == ""
      error_message = local.problems[each.key]
    }
  }
}
