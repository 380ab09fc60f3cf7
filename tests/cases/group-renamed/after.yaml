apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: routes.new.group-renamed.example.com
spec:
  group: new.group-renamed.example.com
  scope: Namespaced
  names:
    kind: Route
    plural: routes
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
