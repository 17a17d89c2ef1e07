variable "environment" {
  description = "The key under `environments` in both files."
  type        = string
}

# Paths and not contents: Terragrunt passes each input in one environment variable, which holds
# 128 KiB at most, and a plan's JSON repeats every variable in clear.
variable "inventory_file" {
  description = "The path of infrastructure.yaml."
  type        = string
}

variable "secret_values_file" {
  description = "The path of the decrypted values file, as YAML or JSON: INFRA_SECRET_VALUES_FILE."
  type        = string

  validation {
    condition     = try(fileexists(var.secret_values_file), false)
    error_message = "The decrypted values file does not exist. Run Terraform through `sadopt exec --`."
  }
}

variable "databases" {
  description = "For `type: database`, by `dependencies.database` or else by CLUSTER:DB:USER. The port and CA default to the constants postgres_port and postgres_ca."
  type = map(object({
    host     = string
    username = string
    password = string
    port     = optional(string)
    ca       = optional(string)
  }))
  default   = {}
  sensitive = true
}

variable "kafka_users" {
  description = "For `type: kafka`, by `dependencies.kafka_user`. The cluster comes from the inventory's kafka_cluster_refs."
  type        = map(object({ password = string }))
  default     = {}
  sensitive   = true
}

variable "rabbitmq" {
  description = "For `type: rabbitmq`: the broker, and its users by `dependencies.rabbitmq_user`."
  type = object({
    host                = string
    management_endpoint = optional(string)
    users               = map(object({ password = string }))
    port                = optional(string, "5672")
    scheme              = optional(string, "amqp")
  })
  default   = null
  sensitive = true
}

variable "buckets" {
  description = "For `type: s3`, by `dependencies.bucket`."
  type        = map(object({ access_key = string, secret_key = string }))
  default     = {}
  sensitive   = true
}

variable "service_accounts" {
  description = "For `type: yc_sa`, by `dependencies.service_account`."
  type        = map(object({ id = string, access_key = string, secret_key = string }))
  default     = {}
  sensitive   = true
}

variable "docker_registry_username" {
  description = "For `type: dockerconfigjson`: DOCKER_REGISTRY_USERNAME."
  type        = string
  default     = ""
}

variable "docker_registry_password" {
  description = "For `type: dockerconfigjson`: DOCKER_REGISTRY_PASSWORD."
  type        = string
  default     = ""
  sensitive   = true
}
