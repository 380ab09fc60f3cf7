apiVersion: example.com/v1
kind: Widget
metadata: {namespace: shop, name: a, managedFields: [{manager: owner, operation: Apply, apiVersion: example.com/v1alpha1}]}
spec: {size: 1}
