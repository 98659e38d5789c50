# A cluster with an identity and a pool, with the real provider against the rig's emulator.

variable "client_secret" { sensitive = true }

provider "azurerm" {
  features {}

  # The emulator: its answer names every other endpoint.
  metadata_host = "127.0.0.1:8443"

  subscription_id = "00000000-0000-0000-0000-000000000001"
  tenant_id       = "00000000-0000-0000-0000-000000000002"
  client_id       = "00000000-0000-0000-0000-000000000003"
  client_secret   = var.client_secret

  use_cli                    = false
  use_msi                    = false
  use_oidc                   = false
  skip_provider_registration = true
}

data "azurerm_client_config" "current" {}

resource "azurerm_resource_group" "this" {
  name     = "platform"
  location = "westeurope"
  tags     = { tenant = data.azurerm_client_config.current.tenant_id }
}

resource "azurerm_user_assigned_identity" "cluster" {
  name                = "cluster"
  resource_group_name = azurerm_resource_group.this.name
  location            = azurerm_resource_group.this.location
}

resource "azurerm_kubernetes_cluster" "this" {
  name                = "platform"
  dns_prefix          = "platform"
  resource_group_name = azurerm_resource_group.this.name
  location            = azurerm_resource_group.this.location

  default_node_pool {
    name       = "system"
    vm_size    = "Standard_D2s_v5"
    node_count = 1
  }

  identity {
    type         = "UserAssigned"
    identity_ids = [azurerm_user_assigned_identity.cluster.id]
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "work" {
  name                  = "work"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.this.id
  vm_size               = "Standard_D4s_v5"
  node_count            = 2
}
