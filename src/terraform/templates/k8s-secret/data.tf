# Each Secret's data: stored values, computed ones, or the first laid over the second.
#
# On Terraform 1.5, `try` and `can` walk the whole of every local that they mention: that is slow,
# and one unknown part makes their result unknown. So they only see a loop's own variables.

locals {
  # `sadopt exec` starts the file with the environment whose cluster it checked.
  values_text         = file(var.secret_values_file)
  exec_header         = regexall("^# sadopt exec: (.*)", local.values_text)
  checked_environment = try(local.exec_header[0][0], var.environment)

  # sadopt quotes every key and value. sops leaves base64 such as 1234e567 unquoted, and yamldecode
  # would take it for a number.
  values_by_sops = length(local.exec_header) > 0 ? "" : local.values_text
  values_file = yamldecode(length(local.exec_header) > 0 ? local.values_text : replace(
    replace(local.values_by_sops, "/(?m): ([+0-9][+0-9A-Za-z]*)$/", ": \"$1\""),
    "/(?m)^( +)([-.0-9][-.0-9A-Za-z_]*):( |$)/", "$1\"$2\":$3",
  ))
  is_encrypted = can(local.values_file.sops)

  # Null where nothing is stored. Not marked sensitive: on Terraform 1.5 the mark alone turns an
  # import into an update, and the provider hides data and binary_data anyway.
  stored = merge(
    { for key in keys(local.secrets) : key => null },
    try(local.values_file.environments[var.environment].secret_values, null),
  )
  # Annotations are free text, so `sadopt capture` keeps most of them encrypted, beside the values.
  annotations_by_secret = try(local.values_file.environments[var.environment].secret_values["sadopt:annotations"], {})
  stored_annotations = {
    for key, secret in local.secrets : key =>
    jsondecode(base64decode(try(local.annotations_by_secret["${secret.namespace}.${secret.name}"], base64encode("{}"))))
  }

  stored_values = {
    for key, values in local.stored : key => { for name, value in merge(values, {}) : name => value if value != null }
  }

  # An import reads every key into `data`, so whatever survives a Terraform string goes there. The
  # round trip rejects both invalid UTF-8 and text that Terraform would normalise.
  binary_data = {
    for key, values in local.stored_values : key => {
      for name, value in values : name => value if !try(base64encode(base64decode(value)) == value, false)
    }
  }
  stored_text = {
    for key, values in local.stored_values : key => {
      for name, value in values : name => base64decode(value) if !contains(keys(local.binary_data[key]), name)
    }
  }

  computes = {
    for key, secret in local.secrets : key => secret.merge || (!secret.adopt && local.stored[key] == null)
  }
  set_otherwise = {
    for key, secret in local.secrets :
    key => concat(keys(secret.random_keys), keys(secret.custom_keys), keys(local.stored_values[key]))
  }

  # A value that is not found is null, and stops the plan.
  looked_up = {
    for key, fields in local.fields : key => {
      for name, value in merge(
        { for name, value in try(merge(fields, {}), {}) : name => value if length(local.secrets[key].credential_keys) == 0 },
        { for name, field in local.secrets[key].credential_keys : name => try(fields[field], null) },
        { for name, constant in local.secrets[key].constant_keys : name => try(tostring(local.constants[constant]), null) },
      ) : name => value if !contains(local.set_otherwise[key], name)
    } if local.computes[key]
  }
  computed = {
    for key, secret in local.secrets : key => {
      for name, value in merge(
        local.looked_up[key],
        { for name in keys(secret.random_keys) : name => random_password.this["${secret.namespace}/${secret.name}/${name}"].result },
        secret.custom_keys,
      ) : name => value if !contains(keys(local.stored_values[key]), name)
    } if local.computes[key] && !secret.write_only
  }

  data = merge(local.stored_text, { for key, values in local.computed : key => merge(values, local.stored_text[key]) })
}
