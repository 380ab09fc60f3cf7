# An independent definition, compatible with SIG Multicluster's About API.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterproperties.about.k8s.io
  annotations:
    # The API server rejects a CRD in a k8s.io group that lacks this annotation.
    api-approved.kubernetes.io: unapproved, an independent definition shipped with crd-bootstrap
spec:
  group: about.k8s.io
  scope: Cluster
  names:
    kind: ClusterProperty
    listKind: ClusterPropertyList
    plural: clusterproperties
    singular: clusterproperty
    categories: [multicluster]
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: value, type: string, jsonPath: .spec.value}
        - {name: age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            One fact about this cluster, such as its ID or the ClusterSet that it belongs to. The object's name says
            which fact it is.
          type: object
          properties:
            apiVersion:
              description: The API group and version that this object is written in.
              type: string
            kind:
              description: Always ClusterProperty.
              type: string
            metadata:
              type: object
            spec:
              description: Holds the fact.
              type: object
              required: [value]
              properties:
                value:
                  description: The fact as text, never empty. Its format depends on the object's name.
                  type: string
                  minLength: 1
            status:
              description: Reserved, with no fields yet.
              type: object
