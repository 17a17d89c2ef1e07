# sadopt's k8s-secret module: one Kubernetes Secret for each entry of the inventory's `secrets`.
# This is version 2 of it. `sadopt migrate module` upgrades it.
#
# Lifecycle settings cannot vary within a resource, so there are four. To Terraform, an entry that
# changes resource or key is a Secret to destroy and another to create, which is why all four
# refuse to destroy. `sadopt mv` renames a Secret, and `sadopt release` lets go of one.

terraform {
  required_version = ">= 1.5.0"

  required_providers {
    kubernetes = {
      source  = "hashicorp/kubernetes"
      version = ">= 2.38.0"
    }
    random = {
      source  = "hashicorp/random"
      version = ">= 3.5.0"
    }
  }
}

# Terraform evaluates for_each again for every instance, so each one is no more than a map of keys.
# A set would be sorted every time.
locals {
  this_keys    = { for key, secret in local.secrets : key => true if !secret.write_only && !secret.adopt && !secret.ignores_data }
  ignored_keys = { for key, secret in local.secrets : key => true if !secret.write_only && !secret.adopt && secret.ignores_data }
  adopted_keys = { for key, secret in local.secrets : key => true if !secret.write_only && secret.adopt && !secret.ignores_data }
  frozen_keys  = { for key, secret in local.secrets : key => true if !secret.write_only && secret.adopt && secret.ignores_data }
}

# Made here. Data, labels and annotations follow the inventory.
resource "kubernetes_secret_v1" "this" {
  for_each = local.this_keys

  metadata {
    name        = local.secrets[each.key].name
    namespace   = local.secrets[each.key].namespace
    labels      = local.secrets[each.key].labels
    annotations = local.secrets[each.key].annotations
  }
  type        = local.secrets[each.key].k8s_type
  immutable   = local.secrets[each.key].immutable
  data        = local.data[each.key]
  binary_data = local.binary_data[each.key]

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

# Made here with its first data, which something else looks after from then on.
resource "kubernetes_secret_v1" "ignored" {
  for_each = local.ignored_keys

  metadata {
    name        = local.secrets[each.key].name
    namespace   = local.secrets[each.key].namespace
    labels      = local.secrets[each.key].labels
    annotations = local.secrets[each.key].annotations
  }
  type        = local.secrets[each.key].k8s_type
  immutable   = local.secrets[each.key].immutable
  data        = local.data[each.key]
  binary_data = local.binary_data[each.key]

  wait_for_service_account_token = false

  lifecycle {
    prevent_destroy = true
    ignore_changes  = [data, binary_data, metadata[0].generate_name]

    precondition {
      condition     = local.problems[each.key] == ""
      error_message = local.problems[each.key]
    }
  }
}

# Imported. Its data follows the stored values; its labels and annotations stay as they are, and
# those of the inventory are used only if it has to be created again.
resource "kubernetes_secret_v1" "adopted" {
  for_each = local.adopted_keys

  metadata {
    name        = local.secrets[each.key].name
    namespace   = local.secrets[each.key].namespace
    labels      = local.secrets[each.key].labels
    annotations = merge(local.stored_annotations[each.key], local.secrets[each.key].annotations)
  }
  type        = local.secrets[each.key].k8s_type
  immutable   = local.secrets[each.key].immutable
  data        = local.data[each.key]
  binary_data = local.binary_data[each.key]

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

# Imported and never updated: it is immutable with a value that is not text, which the provider
# would replace, or something else looks after its data.
resource "kubernetes_secret_v1" "frozen" {
  for_each = local.frozen_keys

  metadata {
    name        = local.secrets[each.key].name
    namespace   = local.secrets[each.key].namespace
    labels      = local.secrets[each.key].labels
    annotations = merge(local.stored_annotations[each.key], local.secrets[each.key].annotations)
  }
  type        = local.secrets[each.key].k8s_type
  immutable   = local.secrets[each.key].immutable
  data        = local.data[each.key]
  binary_data = local.binary_data[each.key]

  wait_for_service_account_token = false

  lifecycle {
    prevent_destroy = true
    ignore_changes  = [data, binary_data, metadata[0].labels, metadata[0].annotations, metadata[0].generate_name]

    precondition {
      condition     = local.problems[each.key] == ""
      error_message = local.problems[each.key]
    }
  }
}
