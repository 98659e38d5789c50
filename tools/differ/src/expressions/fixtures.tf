resource "terraform_data" "later" {
  input = "x"
}

locals {
  string   = terraform_data.later.output
  any      = jsondecode(local.string)
  number   = tonumber(local.string)
  bool     = tobool(local.string)
  list     = split(",", local.string)
  set      = toset(local.list)
  map      = local.bool ? tomap({ a = "1" }) : tomap({ b = "2", c = "3" })
  object   = local.bool ? { a = "x", b = 1 } : { a = "y", b = 2 }
  objects  = local.bool ? tolist([{ a = "x" }]) : tolist([{ a = "x" }, { a = "y" }])
  tuple    = local.bool ? ["a", 1] : ["b", 2]
  template = "<$${a}>"
}
