apiVersion: policy-matches-old-version.example.com/v1
kind: Thing
metadata:
  name: big
  namespace: default
spec:
  size: 99
