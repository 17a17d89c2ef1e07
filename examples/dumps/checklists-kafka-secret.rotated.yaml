apiVersion: v1
data:
  bootstrap_servers: a2Fma2EuZXhhbXBsZS50ZXN0OjkwOTE=
  password: ZXhhbXBsZS1wYXNzd29yZAo=
  sasl_mechanism: U0NSQU0tU0hBLTUxMg==
  username: Y2hlY2tsaXN0cw==
kind: Secret
metadata:
  creationTimestamp: "2025-03-04T09:30:00Z"
  name: checklists-kafka-secret
  namespace: proc
  resourceVersion: "5230"
  uid: 7c1f0a52-3d64-4b8e-9a17-5e2c6b90d4f3
type: Opaque
