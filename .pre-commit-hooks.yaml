- id: sadopt-check
  name: sadopt check
  description: Find mistakes in the inventory, the values file and the import blocks, and values in clear.
  entry: sadopt check
  language: rust
  pass_filenames: false
  always_run: true
