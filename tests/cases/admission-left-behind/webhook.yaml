apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: shop-checks
webhooks:
- name: things.shop-checks.admission-left-behind.example.com
  clientConfig:
    service:
      namespace: default
      name: gone
  sideEffects: None
  admissionReviewVersions:
  - v1
  rules:
  - apiGroups:
    - admission-left-behind.example.com
    apiVersions:
    - '*'
    resources:
    - things
    operations:
    - CREATE
    - UPDATE
