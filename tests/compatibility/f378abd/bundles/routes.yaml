---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: routes.listed.example.com}
spec:
  group: listed.example.com
  scope: Namespaced
  names: {plural: routes, kind: Route}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
