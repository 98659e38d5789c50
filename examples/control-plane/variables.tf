variable "node" {
  description = "The machine's host name and the address that the API server advertises."
  type        = object({ name = string, address = string })
  default     = { name = "control-0", address = "10.0.0.10" }
}

variable "kubernetes_version" {
  type    = string
  default = "v1.34.1"

  validation {
    condition     = can(regex("^v1\\.\\d+\\.\\d+$", var.kubernetes_version))
    error_message = "Give a full version, such as v1.34.1."
  }
}

variable "service_network" {
  type    = string
  default = "10.96.0.0/12"
}

variable "ssh_keys" {
  description = "Public keys for the user core."
  type        = list(string)
  default     = []
}
