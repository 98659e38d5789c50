variable "name" {}
variable "release" {}
variable "base" {}

resource "kubernetes_namespace_v1" "this" {
  metadata {
    name   = var.name
    labels = { priority = var.base }
  }
}

locals { space = kubernetes_namespace_v1.this.id }
resource "kubernetes_secret_v1" "login" {
  metadata {
    name      = "login"
    namespace = local.space
  }
  data = { user = var.name }
}

resource "kubernetes_role_v1" "reader" {
  metadata {
    name      = "reader"
    namespace = local.space
  }
  rule {
    api_groups     = [""]
    resources      = ["secrets"]
    verbs          = ["get"]
    resource_names = [kubernetes_secret_v1.login.metadata[0].name]
  }
}

resource "kubernetes_role_binding_v1" "reader" {
  metadata {
    name      = "reader"
    namespace = local.space
  }
  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "Role"
    name      = kubernetes_role_v1.reader.metadata[0].name
  }
  subject {
    kind = "Group"
    name = var.name
  }
}

resource "kubernetes_service_v1" "this" {
  metadata {
    name      = "web"
    namespace = local.space
    labels    = { access = kubernetes_role_binding_v1.reader.metadata[0].name }
  }
  spec {
    port { port = 80 }
  }
}

resource "kubernetes_config_map_v1" "part" {
  count = 6
  metadata {
    name      = "part-${count.index}"
    namespace = local.space
  }
  data = { address = kubernetes_service_v1.this.spec[0].cluster_ip }
}

resource "kubernetes_config_map_v1" "release" {
  metadata {
    name      = "release"
    namespace = local.space
  }
  data = { release = var.release, parts = join(",", kubernetes_config_map_v1.part[*].id) }
}
