variable "kube_script" {
  description = "Absolute path of tests/rig/kube."
  type        = string
}

variable "cluster_dir" {
  description = "Absolute path of the folder that the cluster keeps its files in."
  type        = string
}

variable "tick_time" {
  type    = number
  default = 3000
}
