# The form of the module for Terraform 1.5 and later, in which the state holds the values.
# `sadopt migrate state --write-only` replaces this file.

locals {
  is_write_only = false
}

# The resources of the other form, empty. Over a write-only state they stop the plan, which would
# otherwise destroy its Secrets.
resource "kubernetes_secret_v1" "write_only" {
  for_each = {}

  metadata {}

  lifecycle {
    prevent_destroy = true
  }
}

resource "kubernetes_secret_v1" "write_only_adopted" {
  for_each = {}

  metadata {}

  lifecycle {
    prevent_destroy = true
  }
}
