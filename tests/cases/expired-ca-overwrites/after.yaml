apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.expired-ca-overwrites.example.com}
spec:
  group: expired-ca-overwrites.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1beta1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              size: {type: integer}
              extra: {type: string}
  - name: v1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              size: {type: integer}
              extra: {type: string}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {name: webhook, namespace: default}
        caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJZekNDQVFtZ0F3SUJBZ0lCQVRBS0JnZ3Foa2pPUFFRREFqQWFNUmd3RmdZRFZRUUREQTl2YkdRdVpYaGgKYlhCc1pTNWpiMjB3SGhjTk1qQXdNVEF4TURBd01EQXdXaGNOTWpFd01UQXhNREF3TURBd1dqQWFNUmd3RmdZRApWUVFEREE5dmJHUXVaWGhoYlhCc1pTNWpiMjB3V1RBVEJnY3Foa2pPUFFJQkJnZ3Foa2pPUFFNQkJ3TkNBQVFwCklOd1RFcklWa3h2VEh2OFdSMTRPaituTzZadXVuQ0pFRk5oN0JsOGRhMjBCdWFCU2ozbGJUanZLK1dxWjloTWsKZEI1clpmMzVjOUo3RWV4K1JDakRvMEF3UGpBTUJnTlZIUk1FQlRBREFRSC9NQThHQTFVZEVRUUlNQWFIQkg4QQpBQUV3SFFZRFZSME9CQllFRkUzYnNGc2tDdVhNOE5mdE9hUWQya3kxL1g4Uk1Bb0dDQ3FHU000OUJBTUNBMGdBCk1FVUNJUURCTkc4RGZKMDFqR3lLN2VSTkZuajlBY25jY3dVTVZpbFFDSmxZbGpqRERRSWdhWW13NDgxSVpEUlEKeXJlUDdQOWd3d09yNzBlbS82djF4NmwwYnNneGV5Yz0KLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQo=
