# A pod that the kubelet starts from a file, without an API server.

terraform {
  required_providers {
    ignition = {
      source = "community-terraform-providers/ignition"
    }
  }
}

variable "name" {
  type = string
}

variable "image" {
  type = string
}

variable "flags" {
  type = map(string)
}

variable "mounts" {
  description = "Folders of the host, mounted at the same paths."
  type        = list(string)
}

data "ignition_file" "manifest" {
  path = "/etc/kubernetes/manifests/${var.name}.yaml"
  mode = 420 # 0644
  content {
    content = yamlencode({
      apiVersion = "v1"
      kind       = "Pod"
      metadata   = { name = var.name, namespace = "kube-system" }
      spec = {
        hostNetwork = true
        containers = [{
          name         = var.name
          image        = var.image
          command      = concat([var.name], [for flag, value in var.flags : "--${flag}=${value}"])
          volumeMounts = [for path in var.mounts : { name = basename(path), mountPath = path }]
        }]
        volumes = [for path in var.mounts : { name = basename(path), hostPath = { path = path } }]
      }
    })
  }
}

output "ignition_file" {
  value = data.ignition_file.manifest.rendered
}
