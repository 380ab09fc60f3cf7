apiVersion: admission-left-behind.example.com/v1
kind: Thing
metadata:
  name: one
  namespace: default
  finalizers:
  - example.com/hold
spec:
  size: 1
