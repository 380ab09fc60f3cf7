apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: things.z.short-name-shadowed.example.com
spec:
  group: z.short-name-shadowed.example.com
  scope: Namespaced
  names:
    kind: Thing
    plural: things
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
