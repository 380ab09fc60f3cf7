apiVersion: example.com/v1
kind: Widget
metadata: {namespace: shop, name: a, deletionTimestamp: "2029-12-31T00:00:00Z", finalizers: [example.com/drain]}
spec: {size: 1}
