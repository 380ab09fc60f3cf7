apiVersion: addon-manager.example.com/v1
kind: Widget
metadata: {name: one, namespace: default}
spec: {size: 1, extra: kept}
