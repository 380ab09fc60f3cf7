apiVersion: oneof-widened.example.com/v1
kind: Widget
metadata: {name: one, namespace: default}
spec: {a: p}
