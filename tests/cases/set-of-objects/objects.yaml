apiVersion: set-of-objects.example.com/v1
kind: Widget
metadata: {name: one, namespace: default}
spec:
  nets:
  - {cidr: 192.0.2.0/24}
