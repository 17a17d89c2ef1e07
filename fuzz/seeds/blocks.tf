import {
  to = module.secrets.kubernetes_secret_v1.adopted["a"]
  id = "proc/a"
}

moved {
  from = kubernetes_secret.this["b"]
  to   = kubernetes_secret.sadopt_released["proc/b"]
}

removed {
  from = kubernetes_secret.sadopt_released
}

# imported: proc/c
