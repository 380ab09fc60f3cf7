apiVersion: selectable-field-removed.example.com/v1
kind: Widget
metadata: {name: one, namespace: default}
spec: {node: a}
