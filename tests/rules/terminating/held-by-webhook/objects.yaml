apiVersion: example.com/v1
kind: Widget
metadata: {name: blue, namespace: default}
spec: {size: 1}
