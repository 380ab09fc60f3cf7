apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
    additionalPrinterColumns:
    - {name: Typo, type: string, jsonPath: '.spec.sise'}
    - {name: Metadata, type: string, jsonPath: '.metadata.creationTimeStamp'}
    - {name: Item, type: string, jsonPath: '.spec.parts[?(@.name=="a.b")].colour'}
    - {name: NoIndex, type: string, jsonPath: '.spec.parts.name'}
    - {name: Fine, type: string, jsonPath: '.spec.size'}
    - {name: FineItem, type: string, jsonPath: '.spec.parts[0].name'}
    - {name: FineLabel, type: string, jsonPath: '.metadata.labels.example\.com/tier'}
    - {name: FineKey, type: string, jsonPath: '.spec.labels[''a.b'']'}
    - {name: FineMap, type: string, jsonPath: '.spec.labels.tier'}
    - {name: FineFree, type: string, jsonPath: '.spec.free.a.b'}
    - {name: FineDescent, type: string, jsonPath: '..name'}
    - {name: FineStar, type: string, jsonPath: '.spec.*'}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              size: {type: integer}
              parts: {type: array, items: {type: object, properties: {name: {type: string}}}}
              labels: {type: object, additionalProperties: {type: string}}
              free: {type: object, x-kubernetes-preserve-unknown-fields: true}
