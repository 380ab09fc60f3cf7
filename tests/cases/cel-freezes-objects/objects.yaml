apiVersion: cel-freezes-objects.example.com/v1
kind: Widget
metadata:
  name: one
  namespace: default
  finalizers: [example.com/cleanup]
spec: {size: 1}
---
apiVersion: cel-freezes-objects.example.com/v1
kind: Widget
metadata: {name: two, namespace: default}
spec: {size: 1, zone: a}
