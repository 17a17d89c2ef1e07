//! Reading YAML with spans, and splicing it. Knows nothing of sops.
