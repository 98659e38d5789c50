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

provider "aws" {
  region                      = "us-east-1"
  access_key                  = "made-up"
  secret_key                  = "made-up"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
}

resource "aws_vpc" "main" { cidr_block = "10.0.0.0/16" }
resource "aws_subnet" "zone" {
  count      = 3
  vpc_id     = aws_vpc.main.id
  cidr_block = cidrsubnet(aws_vpc.main.cidr_block, 8, count.index)
}

locals { base = { vpc = aws_vpc.main.id, ranges = aws_subnet.zone[*].cidr_block } }
