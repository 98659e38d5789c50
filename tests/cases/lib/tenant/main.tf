# What a platform gives one team, through the three providers that such stacks use.

terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes", version = "~> 2.38" }
    helm       = { source = "hashicorp/helm", version = "~> 2.17" }
    kubectl    = { source = "alekc/kubectl", version = "~> 2.1" }
  }
}

variable "kubeconfig" {}
variable "chart_repository" {}
variable "tick_time" { default = 3000 }

variable "password" {
  default   = "made-up"
  sensitive = true
}

provider "kubernetes" { config_path = var.kubeconfig }
provider "kubectl" { config_path = var.kubeconfig }
provider "helm" {
  kubernetes { config_path = var.kubeconfig }
}

resource "kubernetes_namespace_v1" "tenant" {
  metadata { name = "tenant" }
}

locals {
  namespace = kubernetes_namespace_v1.tenant.metadata[0].name
}

resource "kubernetes_cluster_role_v1" "reader" {
  metadata { name = "${local.namespace}-reader" }

  dynamic "rule" {
    for_each = { "" = ["pods", "services"], apps = ["statefulsets"] }
    content {
      api_groups = [rule.key]
      resources  = rule.value
      verbs      = ["get", "list"]
    }
  }
}

resource "kubernetes_secret_v1" "login" {
  metadata {
    name      = "login"
    namespace = local.namespace
  }
  data = { user = "tenant", password = var.password }
}

resource "kubectl_manifest" "policy" {
  yaml_body = yamlencode({
    apiVersion = "networking.k8s.io/v1"
    kind       = "NetworkPolicy"
    metadata   = { name = "closed", namespace = local.namespace }
    spec       = { podSelector = {}, policyTypes = ["Ingress"] }
  })
}

resource "helm_release" "zookeeper" {
  name       = "zookeeper"
  namespace  = local.namespace
  repository = var.chart_repository
  chart      = "zookeeper"
  version    = "9.2.2"

  # The rig has no kubelet, so the release must ask for no pods.
  values = [yamlencode({ replicaCount = 0, tickTime = var.tick_time })]
}

output "revision" {
  value = helm_release.zookeeper.metadata[0].revision
}
