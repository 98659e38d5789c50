# One block with many instances, which a new revision replaces.

locals {
  zones = ["a", "b", "c"]
  # `range` stops at 1,024.
  numbers = [for number, _ in split("", format("%0${var.size}d", 0)) : number]
}

resource "terraform_data" "node" {
  for_each         = { for number in local.numbers : "node-${number}" => number }
  triggers_replace = "image-${var.revision}"
  input = {
    address = cidrhost("10.0.0.0/8", each.value + 10)
    labels  = { hostname = each.key, zone = element(local.zones, each.value) }
  }
}

output "digest" {
  value = md5(jsonencode({ for name, node in terraform_data.node : name => [node.output, node.triggers_replace] }))
}
