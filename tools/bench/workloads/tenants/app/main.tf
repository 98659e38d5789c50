variable "namespace" {
  type = string
}

variable "settings" {
  type = object({ image = string, replicas = number, port = optional(number, 8080) })
}

resource "terraform_data" "deployment" {
  input = merge(var.settings, { namespace = var.namespace })
}

output "deployment" {
  value = terraform_data.deployment.output
}
