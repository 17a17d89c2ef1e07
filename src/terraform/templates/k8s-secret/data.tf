# Each Secret's data: stored values, computed ones, or the first laid over the second.

locals {
  # sops leaves base64 such as 1234e567 unquoted, and yamldecode would take it for a number.
  values_file = yamldecode(replace(
    replace(file(var.secret_values_file), "/(?m): ([+0-9][+0-9A-Za-z]*)$/", ": \"$1\""),
    "/(?m)^( +)([-.0-9][-.0-9A-Za-z_]*):( |$)/", "$1\"$2\":$3",
  ))

  # Not marked sensitive: on Terraform 1.5 the mark alone turns an import into an update. The
  # provider hides data and binary_data anyway.
  stored = {
    for key, values in try(merge(local.values_file.environments[var.environment].secret_values, {}), {}) :
    key => { for name, value in values : name => value if value != null } if values != null
  }
  has_stored = { for key in keys(local.secrets) : key => can(keys(local.stored[key])) }

  # An import reads every key into `data`, so whatever survives a Terraform string goes there. The
  # round trip rejects both invalid UTF-8 and text that Terraform would normalise.
  binary_data = {
    for key in keys(local.secrets) : key => {
      for name, value in try(local.stored[key], {}) :
      name => value if !try(base64encode(base64decode(value)) == value, false)
    }
  }
  stored_text = {
    for key in keys(local.secrets) : key => {
      for name, value in try(local.stored[key], {}) :
      name => base64decode(value) if !contains(keys(local.binary_data[key]), name)
    }
  }

  computing = {
    for key, secret in local.secrets : key => secret if secret.merge || !(secret.adopt || local.has_stored[key])
  }

  # What each computing Secret looks up. A value that is not found is null, and stops the plan.
  # On Terraform 1.5, `try` of anything in a map makes the result unknown if any part of the map is,
  # so values that may be unknown are bound one at a time.
  looked_up = {
    for key, fields in local.fields : key => {
      for name, value in merge(
        { for name, value in try(merge(fields, {}), {}) : name => value if length(local.secrets[key].credential_keys) == 0 },
        { for name, field in local.secrets[key].credential_keys : name => try(fields[field], null) },
        { for name, constant in local.secrets[key].constant_keys : name => try(tostring(local.constants[constant]), null) },
      ) : name => value if !contains(local.laid_over[key], name)
    } if can(local.computing[key])
  }
  laid_over = {
    for key, secret in local.computing :
    key => concat(keys(secret.random_keys), keys(secret.custom_keys), try(keys(local.stored[key]), []))
  }

  computed = {
    for key, secret in local.computing : key => {
      for name, value in merge(
        local.looked_up[key],
        { for name in keys(secret.random_keys) : name => random_password.this["${secret.namespace}/${secret.name}/${name}"].result },
        secret.custom_keys,
      ) : name => value if !can(local.stored[key][name])
    }
  }
  data = merge(local.stored_text, { for key, values in local.computed : key => merge(values, local.stored_text[key]) })

  # Only names are taken out from under the sensitive mark.
  source_problems = merge({ for key in keys(local.secrets) : key => "" }, {
    for key, values in local.looked_up : key => nonsensitive(sensitive(
      local.fields[key] == null
      ? "${key} is of type ${local.secrets[key].type}, which ${try("needs ${local.needs_by_type[local.secrets[key].type]}", "is not one of ${join(", ", keys(local.needs_by_type))}")}."
      : join(" ", [for name, value in values : "${key} takes ${name} from a field or constant that does not exist." if value == null])
    ))
  })
  not_base64 = {
    for key, values in local.binary_data : key => [
      for name, value in values : name
      if !try(value == tostring(value) && length(value) % 4 == 0 && can(regex("^[A-Za-z0-9+/]*={0,2}$", value)), false)
    ]
  }

  problems = {
    for key, secret in local.secrets : key => join(" ", compact([
      can(local.values_file.sops) ? "The values file is still encrypted. Run Terraform through `sadopt exec --`." : "",
      secret.adopt && !local.has_stored[key] ? "${key} is adopted but has no stored values. Run `sadopt capture ${secret.namespace}/${secret.name}`." : "",
      length(local.not_base64[key]) > 0 ? "${key} has stored values that are not one line of base64: ${join(", ", local.not_base64[key])}." : "",
      local.source_problems[key],
    ]))
  }
}
