apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: things.deletion-stuck-on-conversion.example.com
spec:
  group: deletion-stuck-on-conversion.example.com
  scope: Namespaced
  names:
    kind: Thing
    plural: things
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              size:
                type: integer
