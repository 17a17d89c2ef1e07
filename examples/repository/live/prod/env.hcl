locals {
  environment   = "prod"
  cloud_outputs = {}
}
