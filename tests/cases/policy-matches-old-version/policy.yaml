apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: size-limit
spec:
  matchConstraints:
    resourceRules:
    - apiGroups:
      - policy-matches-old-version.example.com
      apiVersions:
      - v1beta1
      resources:
      - things
      operations:
      - CREATE
      - UPDATE
  validations:
  - expression: object.spec.size < 10
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: size-limit
spec:
  policyName: size-limit
  validationActions:
  - Deny
