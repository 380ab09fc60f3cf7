# Imitations of what managed platforms deny. An object with the label `policy` meets only that one.
---
# The restricted-v2 SCC: a user and a volume group come from the namespace's range, here 1000650000/10000.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: openshift}
spec:
  matchConstraints:
    objectSelector: {matchExpressions: [{key: policy, operator: NotIn, values: [gke-autopilot, aks-tolerations, aks-safeguards]}]}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations:
    - expression: >-
        ([object.spec.?securityContext.?runAsUser, object.spec.?securityContext.?fsGroup] +
        object.spec.containers.map(it, it.?securityContext.?runAsUser))
        .all(id, !id.hasValue() || id.value() >= 1000650000 && id.value() < 1000660000)
      message: imitation of openshift
    - expression: >-
        !object.spec.?hostNetwork.orValue(false) &&
        object.spec.?volumes.orValue([]).all(it, has(it.projected) || has(it.persistentVolumeClaim))
      message: imitation of openshift
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: openshift}
spec: {policyName: openshift, validationActions: [Deny]}
---
# Only the control plane writes in a managed namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: gke-autopilot}
spec:
  matchConstraints:
    objectSelector: {matchExpressions: [{key: policy, operator: NotIn, values: [openshift, aks-tolerations, aks-safeguards]}]}
    resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"], scope: Namespaced}]
  validations:
    - expression: >-
        request.namespace != 'kube-system' || request.userInfo.username == 'system:apiserver'
      message: imitation of gke-autopilot
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: gke-autopilot}
spec: {policyName: gke-autopilot, validationActions: [Deny]}
---
# AKS Automatic's managed system nodes: no reserved toleration, and none of every taint.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: aks-tolerations}
spec:
  matchConstraints:
    objectSelector: {matchExpressions: [{key: policy, operator: NotIn, values: [openshift, gke-autopilot, aks-safeguards]}]}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations:
    - expression: >-
        object.spec.?tolerations.orValue([]).all(it, !(it.?key.orValue('') in ['', 'CriticalAddonsOnly']))
      message: imitation of aks-tolerations
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: aks-tolerations}
spec: {policyName: aks-tolerations, validationActions: [Deny]}
---
# AKS Automatic's deployment safeguards: probes and requests on every container.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: aks-safeguards}
spec:
  matchConstraints:
    objectSelector: {matchExpressions: [{key: policy, operator: NotIn, values: [openshift, gke-autopilot, aks-tolerations]}]}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations:
    - expression: >-
        object.spec.containers.all(it, has(it.livenessProbe) && has(it.readinessProbe) && has(it.resources.requests))
      message: imitation of aks-safeguards
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: aks-safeguards}
spec: {policyName: aks-safeguards, validationActions: [Deny]}
