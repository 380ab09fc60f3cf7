apiVersion: example.com/v1
kind: Widget
metadata:
  namespace: shop
  name: a
  managedFields:
    - {manager: widget-operator, operation: Update, apiVersion: example.com/v1, fieldsV1: {"f:spec": {}}}
spec: {colour: red}
