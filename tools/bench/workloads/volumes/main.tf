# Each claim refers to one volume, through an index and through a splat.

resource "terraform_data" "volume" {
  count            = ceil(var.size / 2)
  input            = "pv-${count.index}-${var.revision}"
  triggers_replace = var.revision

  lifecycle {
    create_before_destroy = true
  }
}

resource "terraform_data" "claim" {
  count            = length(terraform_data.volume)
  input            = terraform_data.volume[count.index].output
  triggers_replace = element(terraform_data.volume[*].id, count.index)
}

output "digest" {
  value = md5(join(",", terraform_data.claim[*].output))
}
