# The first capture from a cluster adds each environment's context and cluster here.
version: 1
module: sadopt
