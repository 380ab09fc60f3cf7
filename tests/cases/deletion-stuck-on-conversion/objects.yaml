apiVersion: deletion-stuck-on-conversion.example.com/v1beta1
kind: Thing
metadata:
  name: one
  namespace: default
spec:
  size: 1
