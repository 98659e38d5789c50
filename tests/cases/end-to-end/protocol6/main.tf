terraform {
  required_providers {
    helm = { source = "registry.terraform.io/hashicorp/helm", version = "3.1.2" }
  }
}

variable "kubeconfig" {}

variable "greeting" {
  default = "hello"
}

provider "helm" {
  kubernetes = { config_path = var.kubeconfig }
}

resource "helm_release" "greeter" {
  name            = "greeter"
  chart           = "./chart"
  set             = [{ name = "greeting", value = var.greeting }]
  set_wo          = [{ name = "token", value = "never-stored" }]
  set_wo_revision = var.greeting == "hello" ? 1 : 2
}

output "revision" {
  value = helm_release.greeter.metadata.revision
}
