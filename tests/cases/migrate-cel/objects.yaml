apiVersion: migrate-cel.example.com/v1beta1
kind: Widget
metadata: {name: one, namespace: default}
spec: {size: 1}
