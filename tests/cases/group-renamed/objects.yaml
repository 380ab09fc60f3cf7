apiVersion: old.group-renamed.example.com/v1
kind: Route
metadata:
  name: one
  namespace: default
spec:
  size: 1
