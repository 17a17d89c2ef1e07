locals {
  environment = "stage"

  # Stand-ins for the outputs of the s3 and kafka-topics units, which would need a cloud.
  cloud_outputs = {
    buckets     = { stage-media = { access_key = "stand-in-id", secret_key = "stand-in-key" } }
    kafka_users = { orders = { password = "stand-in-password" } }
  }
}
