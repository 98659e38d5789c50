variable "url" {}
variable "services" {}
variable "release" { default = "1" }
module "service" {
  source   = "./service"
  for_each = toset([for i in range(var.services) : "s${i}"])
  name     = each.key
  release  = each.key == "s0" ? var.release : "1"
  base     = local.base
}

provider "kubernetes" { host = var.url }
resource "kubernetes_namespace_v1" "platform" {
  metadata { name = "platform" }
}

resource "kubernetes_priority_class_v1" "standard" {
  metadata { name = "${kubernetes_namespace_v1.platform.id}-standard" }
  value = 100
}

locals { base = kubernetes_priority_class_v1.standard.id }
