apiVersion: field-case-rename.example.com/v1
kind: Widget
metadata: {name: one, namespace: default}
spec: {remoteURL: 'https://example.com'}
