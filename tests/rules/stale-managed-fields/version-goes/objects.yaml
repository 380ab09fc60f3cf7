apiVersion: example.com/v1alpha1
kind: Widget
metadata: {namespace: shop, name: a}
spec: {size: 1, tint: red}
