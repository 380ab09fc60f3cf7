apiVersion: example.com/v1
kind: Widget
metadata: {namespace: shop, name: a}
spec: {colour: red}
