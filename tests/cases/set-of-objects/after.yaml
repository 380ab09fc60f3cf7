apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.set-of-objects.example.com}
spec:
  group: set-of-objects.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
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
              nets:
                type: array
                items:
                  type: object
                  properties:
                    cidr: {type: string}
                  x-kubernetes-map-type: atomic
                x-kubernetes-list-type: set
