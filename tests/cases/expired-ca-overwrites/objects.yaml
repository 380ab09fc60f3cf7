apiVersion: expired-ca-overwrites.example.com/v1beta1
kind: Widget
metadata: {name: one, namespace: default}
spec: {size: 1}
