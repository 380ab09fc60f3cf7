# An independent definition, compatible with the API of SIG Network's node-ipam-controller.
# Ranges are checked by their shape, because CEL has isCIDR only from Kubernetes 1.31.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustercidrs.networking.x-k8s.io
spec:
  group: networking.x-k8s.io
  scope: Cluster
  names:
    kind: ClusterCIDR
    listKind: ClusterCIDRList
    plural: clustercidrs
    singular: clustercidr
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: >-
            A pool of pod addresses, from which an IPAM controller cuts one block for each node. Add pools to grow a
            cluster's address space. A node that several pools select may get its block from any of them.
          type: object
          properties:
            apiVersion:
              description: The API group and version that this object is written in.
              type: string
            kind:
              description: Always ClusterCIDR.
              type: string
            metadata:
              type: object
            spec:
              description: The pool's ranges, its block size and the nodes that may draw on it.
              type: object
              required: [perNodeHostBits]
              x-kubernetes-validations:
                - rule: self.ipv4 != "" || self.ipv6 != ""
                  message: set ipv4, ipv6 or both
              properties:
                ipv4:
                  description: The pool's IPv4 range, such as 10.244.0.0/16. Fixed once set.
                  type: string
                  pattern: '^$|^[0-9]{1,3}(\.[0-9]{1,3}){3}/[0-9]{1,2}$'
                  x-kubernetes-validations:
                    - rule: oldSelf == self
                      message: ipv4 is fixed once set; create another ClusterCIDR instead
                ipv6:
                  description: The pool's IPv6 range, such as fd00:10:244::/56. Fixed once set.
                  type: string
                  pattern: '^$|^[0-9a-fA-F]*:[0-9a-fA-F:.]+/[0-9]{1,3}$'
                  x-kubernetes-validations:
                    - rule: oldSelf == self
                      message: ipv6 is fixed once set; create another ClusterCIDR instead
                perNodeHostBits:
                  description: >-
                    The size of a node's block, as a power of two: 8 gives each node 256 addresses of each family.
                    The controller expects 4 or more. Fixed once set.
                  type: integer
                  format: int32
                  x-kubernetes-validations:
                    - rule: oldSelf == self
                      message: perNodeHostBits is fixed once set; create another ClusterCIDR instead
                nodeSelector:
                  description: The nodes that may draw on the pool. Leave it out to allow every node. Fixed once set.
                  type: object
                  x-kubernetes-map-type: atomic
                  required: [nodeSelectorTerms]
                  x-kubernetes-validations:
                    - rule: oldSelf == self
                      message: nodeSelector is fixed once set; create another ClusterCIDR instead
                  properties:
                    nodeSelectorTerms:
                      description: Alternatives, of which a node has to satisfy one.
                      type: array
                      x-kubernetes-list-type: atomic
                      items:
                        description: Tests that a node must all pass. With no tests, no node passes.
                        type: object
                        x-kubernetes-map-type: atomic
                        properties:
                          matchExpressions:
                            description: Tests on the node's labels.
                            type: array
                            x-kubernetes-list-type: atomic
                            items: &requirement
                              type: object
                              required: [key, operator]
                              properties:
                                key:
                                  description: The label or field to look at.
                                  type: string
                                operator:
                                  description: "How to compare it: In, NotIn, Exists, DoesNotExist, Gt or Lt."
                                  type: string
                                values:
                                  description: >-
                                    What to compare it with: one or more strings for In and NotIn, one integer for Gt
                                    and Lt, and nothing otherwise.
                                  type: array
                                  x-kubernetes-list-type: atomic
                                  items:
                                    type: string
                          matchFields:
                            description: Tests on the node's fields, such as metadata.name.
                            type: array
                            x-kubernetes-list-type: atomic
                            items: *requirement
