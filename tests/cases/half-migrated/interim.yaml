# What a migration that unserved the old version first left behind when it stopped halfway.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.half-migrated.example.com
  labels:
    crd-bootstrap/bundle: half-migrated
  annotations:
    crd-bootstrap/digest: sha256:aff1b700a39908e5e91c2f24b900b0374373beeaf407fa282a0b9fcb6a74f1cd
    crd-bootstrap/version: 2.0.0
spec:
  group: half-migrated.example.com
  scope: Namespaced
  names: {kind: Widget, listKind: WidgetList, plural: widgets, singular: widget}
  conversion: {strategy: None}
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
              colour: {type: string}
              size: {type: integer}
  - name: v1alpha1
    served: false
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              colour: {type: string}
              size: {type: integer}
