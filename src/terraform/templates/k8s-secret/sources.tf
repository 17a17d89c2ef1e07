# The fields that each `type` offers. A Secret whose source is not there gets null.

locals {
  s3_endpoint = try(local.constants.s3_endpoint, "https://storage.yandexcloud.net")

  fields = merge({ for key in keys(local.secrets) : key => null }, values(local.fields_by_type)...)

  # By type, then by resource key.
  fields_by_type = {
    opaque = { for key, secret in local.secrets : key => {} if secret.type == "opaque" }

    database = { for key, secret in local.secrets : key => try([
      for database in [var.databases[try(
        secret.dependencies.database,
        "${secret.dependencies.cluster}:${secret.dependencies.db}:${secret.dependencies.user}",
        )]] : {
        host     = database.host
        port     = tostring(coalesce(database.port, try(local.constants.postgres_port, 6432)))
        database = tostring(try(secret.dependencies.database, secret.dependencies.db))
        username = database.username
        password = database.password
        "ca.crt" = try(coalesce(database.ca), local.constants.postgres_ca, null)
      }
    ][0], null) if secret.type == "database" }

    kafka = { for key, secret in local.secrets : key => try([
      for cluster in [local.environment.kafka_cluster_refs[secret.dependencies.kafka_ref]] : {
        host                   = cluster.host
        hostname               = cluster.host
        port                   = tostring(cluster.port)
        user                   = tostring(secret.dependencies.kafka_user)
        username               = tostring(secret.dependencies.kafka_user)
        password               = var.kafka_users[secret.dependencies.kafka_user].password
        sasl_mechanism         = try(cluster.sasl_mechanism, "SCRAM-SHA-512")
        security_protocol      = try(cluster.security_protocol, "SASL_SSL")
        bootstrap_server       = "${cluster.host}:${cluster.port}"
        bootstrap_servers      = "${cluster.host}:${cluster.port}"
        bootstrap_servers_json = jsonencode(["${cluster.host}:${cluster.port}"])
      }
    ][0], null) if secret.type == "kafka" }

    rabbitmq = { for key, secret in local.secrets : key => try([
      for login in [{
        user     = tostring(secret.dependencies.rabbitmq_user)
        password = var.rabbitmq.users[secret.dependencies.rabbitmq_user].password
        vhost    = tostring(try(secret.dependencies.rabbitmq_vhost, "/"))
        }] : merge(login, {
        host                = var.rabbitmq.host
        hostname            = var.rabbitmq.host
        port                = var.rabbitmq.port
        username            = login.user
        management_endpoint = coalesce(var.rabbitmq.management_endpoint, "http://${var.rabbitmq.host}:15672")
        # urlencode writes a space as "+", which only a query reads back as one.
        uri = replace(format(
          "%s://%s:%s@%s:%s/%s",
          var.rabbitmq.scheme, urlencode(login.user), urlencode(login.password),
          var.rabbitmq.host, var.rabbitmq.port, urlencode(login.vhost),
        ), "+", "%20")
      })
    ][0], null) if secret.type == "rabbitmq" }

    s3 = { for key, secret in local.secrets : key => try({
      access_key = var.buckets[secret.dependencies.bucket].access_key
      secret_key = var.buckets[secret.dependencies.bucket].secret_key
      bucket     = tostring(secret.dependencies.bucket)
      endpoint   = local.s3_endpoint
    }, null) if secret.type == "s3" }

    yc_sa = { for key, secret in local.secrets : key => try({
      access_key         = var.service_accounts[secret.dependencies.service_account].access_key
      secret_key         = var.service_accounts[secret.dependencies.service_account].secret_key
      service_account_id = var.service_accounts[secret.dependencies.service_account].id
      endpoint           = local.s3_endpoint
    }, null) if secret.type == "yc_sa" }

    # coalesce fails on an empty string, so an unset variable never becomes an empty password.
    dockerconfigjson = { for key, secret in local.secrets : key => try({
      ".dockerconfigjson" = jsonencode({ auths = { (try(secret.dependencies.registry, "cr.yandex")) = {
        username = coalesce(var.docker_registry_username)
        password = coalesce(var.docker_registry_password)
        auth     = base64encode("${var.docker_registry_username}:${var.docker_registry_password}")
      } } })
    }, null) if secret.type == "dockerconfigjson" }
  }
}

# Keyed by the Secret and not by its resource key, and kept while stored values override it, so
# that neither a rename nor an undone adoption changes a password.
resource "random_password" "this" {
  for_each = merge([
    for secret in local.secrets : {
      for key, options in secret.random_keys : "${secret.namespace}/${secret.name}/${key}" => options
    } if !secret.write_only
  ]...)

  length  = try(each.value.length, 32)
  special = try(each.value.special, false)
}
