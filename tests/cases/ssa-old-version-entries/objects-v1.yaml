apiVersion: ssa-old-version-entries.example.com/v1
kind: Thing
metadata:
  name: one
  namespace: default
spec:
  size: 2
