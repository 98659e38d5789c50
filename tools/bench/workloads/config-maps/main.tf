# Many small objects on a real API server.

variable "kubeconfig" {}

provider "kubernetes" {
  config_path = var.kubeconfig
}

resource "kubernetes_config_map_v1" "item" {
  count = var.size
  metadata {
    name = "item-${count.index}"
  }
  data = { port = 1024 + count.index, zone = "z${count.index % 3}" }
}

output "digest" {
  value = md5(jsonencode(kubernetes_config_map_v1.item[*].data))
}
