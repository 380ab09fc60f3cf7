# An independent definition, compatible with SIG Multicluster's Multi-Cluster Services API.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: serviceexports.multicluster.x-k8s.io
spec:
  group: multicluster.x-k8s.io
  scope: Namespaced
  names:
    kind: ServiceExport
    plural: serviceexports
    singular: serviceexport
    shortNames: [svcex, svcexport]
  versions:
    - name: v1alpha1
      served: true
      storage: false
      subresources:
        status: {}
      additionalPrinterColumns: &columns
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema: &schema
        openAPIV3Schema:
          description: Offers the Service of the same namespace and name to the other clusters of the ClusterSet.
          type: object
          properties:
            apiVersion:
              description: The API group and version that this object is written in.
              type: string
            kind:
              description: Always ServiceExport.
              type: string
            metadata:
              type: object
            spec:
              description: Metadata to send along with the Service. A multi-cluster controller is free to ignore it.
              type: object
              properties:
                exportedLabels:
                  description: Labels to put on the resulting ServiceImports.
                  type: object
                  additionalProperties:
                    type: string
                exportedAnnotations:
                  description: Annotations to put on the resulting ServiceImports.
                  type: object
                  additionalProperties:
                    type: string
            status:
              description: How the export is going, as written by the multi-cluster controller.
              type: object
              properties:
                conditions:
                  description: One report for each type, such as whether the export clashes with another cluster's.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [lastTransitionTime, message, reason, status, type]
                    properties:
                      type:
                        description: What is being reported on, such as Ready. It may have a domain and a slash in front.
                        type: string
                        maxLength: 316
                        pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$'
                      status:
                        description: Whether the condition holds.
                        type: string
                        enum: ["True", "False", Unknown]
                      reason:
                        description: Why, as one CamelCase word for programs to match.
                        type: string
                        minLength: 1
                        maxLength: 1024
                        pattern: '^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$'
                      message:
                        description: Why, for people to read.
                        type: string
                        maxLength: 32768
                      lastTransitionTime:
                        description: When status took its present value.
                        type: string
                        format: date-time
                      observedGeneration:
                        description: The metadata.generation that the controller saw. A lower one marks a stale report.
                        type: integer
                        format: int64
                        minimum: 0
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns: *columns
      schema: *schema
