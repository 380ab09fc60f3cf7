# An independent definition, compatible with SIG Multicluster's Multi-Cluster Services API.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: serviceimports.multicluster.x-k8s.io
spec:
  group: multicluster.x-k8s.io
  scope: Namespaced
  names:
    kind: ServiceImport
    plural: serviceimports
    singular: serviceimport
    shortNames: [svcim, svcimport]
  versions:
    - name: v1alpha1
      served: true
      storage: false
      subresources:
        status: {}
      additionalPrinterColumns: &columns
        - {name: Type, type: string, jsonPath: .spec.type, description: ClusterSetIP or Headless}
        - {name: IP, type: string, jsonPath: .spec.ips, description: Addresses that clients connect to}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema: &schema
        openAPIV3Schema:
          description: >-
            This cluster's view of a Service that one or more clusters of the ClusterSet export. A multi-cluster
            controller usually writes it.
          type: object
          properties:
            apiVersion:
              description: The API group and version that this object is written in.
              type: string
            kind:
              description: Always ServiceImport.
              type: string
            metadata:
              type: object
            spec:
              description: How clients in this cluster reach the service.
              type: object
              required: [ports, type]
              properties:
                type:
                  description: ClusterSetIP puts virtual addresses in front of the backends. Headless has none.
                  type: string
                  enum: [ClusterSetIP, Headless]
                ips:
                  description: The virtual addresses of a ClusterSetIP service, one for each IP family.
                  type: array
                  maxItems: 2
                  items:
                    type: string
                ipFamilies:
                  description: Which of IPv4 and IPv6 the service can be reached over.
                  type: array
                  maxItems: 2
                  items:
                    type: string
                ports:
                  description: Where the service accepts connections.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required: [port]
                    properties:
                      name:
                        description: Tells this port from the others, and ties it to a port of the EndpointSlices.
                        type: string
                      port:
                        description: The number that clients connect to.
                        type: integer
                        format: int32
                      protocol:
                        description: TCP, UDP or SCTP. Consumers assume TCP when it is absent.
                        type: string
                      appProtocol:
                        description: A hint at what is spoken on the port, such as http or kubernetes.io/h2c.
                        type: string
                sessionAffinity:
                  description: >-
                    ClientIP keeps each client on one backend. None, or no value, does not. It has no effect on a
                    Headless service.
                  type: string
                sessionAffinityConfig:
                  description: Tunes sessionAffinity.
                  type: object
                  properties:
                    clientIP:
                      description: Applies while sessionAffinity is ClientIP.
                      type: object
                      properties:
                        timeoutSeconds:
                          description: How long a client stays tied to its backend.
                          type: integer
                          format: int32
                internalTrafficPolicy:
                  description: Local confines traffic to backends on the client's node. Cluster allows any backend.
                  type: string
                trafficDistribution:
                  description: Which backends to favour, such as PreferClose for the client's zone. Only a hint.
                  type: string
            status:
              description: Where the service comes from and how the import is going.
              type: object
              properties:
                clusters:
                  description: Every cluster that contributes an export.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [cluster]
                  items:
                    type: object
                    required: [cluster]
                    properties:
                      cluster:
                        description: That cluster's ID within the ClusterSet.
                        type: string
                conditions:
                  description: One report for each type, such as whether the import is ready for traffic.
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
