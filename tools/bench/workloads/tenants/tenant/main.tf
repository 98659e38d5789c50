variable "name" {
  type = string

  validation {
    condition     = can(regex("^[a-z0-9-]+$", var.name))
    error_message = "A name has lower-case letters, digits and dashes."
  }
}

variable "release" {
  type = string
}

resource "terraform_data" "namespace" {
  input = var.name
}

module "app" {
  source    = "../app"
  for_each  = { front = 3, back = 2, jobs = 1 }
  namespace = terraform_data.namespace.output
  settings  = { image = "${each.key}:${var.release}", replicas = each.value }
}

output "release" {
  value = substr(md5(jsonencode(module.app)), 0, 8)
}
