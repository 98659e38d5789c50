terraform {
  required_providers {
    # terrane has these three built in, so the example needs no download.
    ignition = {
      source  = "community-terraform-providers/ignition"
      version = "2.1.2"
    }
    local = {
      source  = "hashicorp/local"
      version = "2.9.0"
    }
    random = {
      source  = "hashicorp/random"
      version = "3.9.0"
    }
  }
}
