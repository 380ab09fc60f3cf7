# An object for benches/doctor.rs, on which many of Gateway API's CEL rules run. No two copies are alike.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: x}
spec:
  parentRefs: [{name: edge, sectionName: https}]
  hostnames: [shop-NUMBER.example.com]
  rules:
  - matches: [{path: {type: PathPrefix, value: /cart-NUMBER}}]
    filters: [{type: RequestHeaderModifier, requestHeaderModifier: {add: [{name: x-team, value: shop-NUMBER}]}}]
    backendRefs: [{name: cart-NUMBER, port: 8080}]
  - backendRefs: [{name: shop-NUMBER, port: 8080}]
