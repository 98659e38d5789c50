# A cluster in each of two networks, with the real provider against the rig's emulator.

terraform {
  required_providers {
    oci = { source = "oracle/oci" }
  }
}

variable "private_key_path" {}

# The provider takes its endpoints from the environment only.
provider "oci" {
  region               = "eu-frankfurt-1"
  tenancy_ocid         = "ocid1.tenancy.oc1..example"
  user_ocid            = "ocid1.user.oc1..example"
  fingerprint          = "00:00:00:00:00:00:00:00:00:00:00:00:00:00:00:00"
  private_key_path     = var.private_key_path
  disable_auto_retries = true
}

data "oci_core_subnet" "private" {
  for_each  = toset(["dev", "prod"])
  subnet_id = "ocid1.subnet.oc1..${each.key}-private"
}

resource "oci_containerengine_cluster" "this" {
  for_each           = data.oci_core_subnet.private
  name               = each.key
  compartment_id     = "ocid1.compartment.oc1..example"
  kubernetes_version = "v1.33.1"
  vcn_id             = each.value.vcn_id
  freeform_tags      = { stage = each.key }

  endpoint_config {
    subnet_id            = each.value.id
    is_public_ip_enabled = false
  }
}

output "endpoints" {
  value = { for name, cluster in oci_containerengine_cluster.this : name => cluster.endpoints[0].private_endpoint }
}
