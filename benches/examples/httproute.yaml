# An object for benches/doctor.rs, on which many of Gateway API's CEL rules run.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: x}
spec:
  parentRefs: [{name: edge, sectionName: https}]
  hostnames: [shop.example.com]
  rules:
  - matches: [{path: {type: PathPrefix, value: /cart}}]
    filters: [{type: RequestHeaderModifier, requestHeaderModifier: {add: [{name: x-team, value: shop}]}}]
    backendRefs: [{name: cart, port: 8080}]
  - backendRefs: [{name: shop, port: 8080}]
