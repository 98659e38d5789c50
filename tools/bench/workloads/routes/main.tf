# Many records and one resource: loops, grouping, collection functions and a template.

locals {
  routes = [
    for number, _ in split("", format("%0${var.size}d", 0)) : {
      host    = "site-${floor(number / 4)}.example.com"
      path    = "/v${var.revision}/${number}"
      backend = cidrhost("10.96.0.0/12", number + 1)
      methods = number % 3 == 0 ? ["GET"] : ["GET", "POST"]
    }
  ]
  hosts = distinct(local.routes[*].host)
  gateways = [
    for host in local.hosts : templatefile("${path.module}/gateway.tftpl", {
      host   = host
      routes = { for route in local.routes : route.host => route... }[host]
    })
  ]
}

resource "terraform_data" "gateways" {
  input = md5(yamlencode(local.gateways))
}

output "digest" {
  value = terraform_data.gateways.output
}
