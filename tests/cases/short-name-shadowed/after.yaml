apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gadgets.a.short-name-shadowed.example.com
spec:
  group: a.short-name-shadowed.example.com
  scope: Namespaced
  names:
    kind: Gadget
    plural: gadgets
    shortNames:
    - tg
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
