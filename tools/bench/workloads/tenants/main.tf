# Two stages of nested modules. The second reads the first, and waits for all of it.

module "staging" {
  source  = "./tenant"
  count   = ceil(var.size / 8)
  name    = "staging-${count.index}"
  release = "v${var.revision}"
}

module "production" {
  source     = "./tenant"
  count      = length(module.staging)
  name       = "production-${count.index}"
  release    = module.staging[count.index].release
  depends_on = [module.staging]
}

output "digest" {
  value = md5(join(",", module.production[*].release))
}
