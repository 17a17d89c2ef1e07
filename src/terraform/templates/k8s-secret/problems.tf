# What stops the plan, by resource key: sentences that name keys and never values.

locals {
  not_base64 = {
    for key, values in local.binary_data : key => [
      for name, value in values : name
      if !try(value == tostring(value) && length(value) % 4 == 0 && can(regex("^[A-Za-z0-9+/]*={0,2}$", value)), false)
    ]
  }

  needs_by_type = {
    opaque           = "nothing"
    database         = "dependencies.database among the input `databases`"
    kafka            = "dependencies.kafka_ref among kafka_cluster_refs, and dependencies.kafka_user among the input `kafka_users`"
    rabbitmq         = "dependencies.rabbitmq_user among the users of the input `rabbitmq`"
    s3               = "dependencies.bucket among the input `buckets`"
    yc_sa            = "dependencies.service_account among the input `service_accounts`"
    dockerconfigjson = "DOCKER_REGISTRY_USERNAME and DOCKER_REGISTRY_PASSWORD"
  }
  known_types = join(", ", keys(local.needs_by_type))

  # Each of these has only the Secrets that can have its problem.
  problems_by_kind = [
    {
      for key, secret in local.secrets :
      key => "This unit is of ${var.environment}, and `sadopt exec` was started for ${local.checked_environment}."
      if local.checked_environment != var.environment
    },
    {
      for key, secret in local.secrets :
      key => "The values file is still encrypted. Run Terraform through `sadopt exec --`." if local.is_encrypted
    },
    {
      for key, secret in local.secrets :
      key => "${key} is adopted but has no stored values. Run `sadopt capture ${secret.namespace}/${secret.name}`."
      if secret.adopt && local.stored[key] == null
    },
    {
      for key, names in local.not_base64 :
      key => "${key} has stored values that are not one line of base64: ${join(", ", names)}." if length(names) > 0
    },
    {
      # Only whether a value is missing is taken out from under the sensitive mark.
      for key, secret in local.secrets : key => nonsensitive(sensitive(
        local.fields[key] == null
        ? "${key} is of type ${secret.type}, which ${try("needs ${local.needs_by_type[secret.type]}", "is not one of ${local.known_types}")}."
        : join(" ", [for name, value in local.looked_up[key] : "${key} takes ${name} from a field or constant that does not exist." if value == null])
      )) if local.computes[key]
    },
    {
      for key, secret in local.secrets : key => (
        length(setsubtract(keys(secret.random_keys), concat(keys(secret.custom_keys), keys(local.stored_values[key])))) > 0
        ? "${key} has random keys that are not drawn yet. Run `sadopt apply`."
        : ""
      ) if secret.write_only && local.computes[key]
    },
  ]

  problems_by_key = {
    for pair in concat([for kind in local.problems_by_kind : [for key, text in kind : [key, text]]]...) : pair[0] => pair[1]...
  }
  problems = merge(
    { for key, secret in local.secrets : key => "" },
    { for key, texts in local.problems_by_key : key => join(" ", compact(texts)) },
  )
}
