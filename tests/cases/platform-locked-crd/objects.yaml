apiVersion: platform-locked-crd.example.com/v1
kind: Widget
metadata: {name: one, namespace: default}
spec: {size: 1}
