# The rule for examples/repository. Its recipient is the public key in examples/throwaway-age-key.txt.
creation_rules:
  - path_regex: infrastructure-secrets\.yaml$
    encrypted_regex: ^secret_values$
    age: age1064ykm98dm2jw98xgsdvurzxqr36d605wr5efn950tnx9hac4agq3s6rru
stores:
  yaml:
    indent: 2
