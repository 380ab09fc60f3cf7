kind: ValidatingWebhookConfiguration
metadata: {name: everything}
webhooks:
- name: check.example.com
  clientConfig: {service: {namespace: shop, name: gone}}
  rules: [{apiGroups: ['*'], apiVersions: ['*'], resources: ['*/*'], operations: ['*']}]
  namespaceSelector: {matchExpressions: [{key: name, operator: NotIn, values: [kube-system]}]}
---
kind: ValidatingWebhookConfiguration
metadata: {name: status-only}
webhooks:
- name: check.example.com
  clientConfig: {service: {namespace: shop, name: gone}}
  rules: [{apiGroups: [example.com], apiVersions: ['*'], resources: [widgets/status], operations: ['*']}]
---
kind: ValidatingWebhookConfiguration
metadata: {name: opt-in}
webhooks:
- name: check.example.com
  clientConfig: {service: {namespace: shop, name: gone}}
  rules: [{apiGroups: [example.com], apiVersions: ['*'], resources: [widgets], operations: [CREATE]}]
  objectSelector: {matchLabels: {checked: "yes"}}
---
kind: ValidatingWebhookConfiguration
metadata: {name: untrusted}
webhooks:
- name: check.example.com
  clientConfig: {service: {namespace: shop, name: up}}
  rules: [{apiGroups: [example.com], apiVersions: ['*'], resources: [widgets], operations: [DELETE]}]
---
kind: ValidatingWebhookConfiguration
metadata: {name: harmless-ignored}
webhooks:
- name: check.example.com
  clientConfig: {service: {namespace: shop, name: gone}}
  rules: [{apiGroups: [example.com], apiVersions: ['*'], resources: [widgets], operations: ['*']}]
  failurePolicy: Ignore
---
kind: ValidatingWebhookConfiguration
metadata: {name: harmless-other-resource}
webhooks:
- name: check.example.com
  clientConfig: {service: {namespace: shop, name: gone}}
  rules: [{apiGroups: [example.com], apiVersions: ['*'], resources: [gadgets, widgets/scale], operations: ['*']}]
---
kind: ValidatingWebhookConfiguration
metadata: {name: harmless-other-group}
webhooks:
- name: check.example.com
  clientConfig: {service: {namespace: shop, name: gone}}
  rules: [{apiGroups: [example.org], apiVersions: ['*'], resources: [widgets], operations: ['*']}]
---
kind: ValidatingWebhookConfiguration
metadata: {name: harmless-other-version}
webhooks:
- name: check.example.com
  clientConfig: {service: {namespace: shop, name: gone}}
  rules: [{apiGroups: [example.com], apiVersions: [v2], resources: [widgets], operations: ['*']}]
---
kind: ValidatingWebhookConfiguration
metadata: {name: harmless-other-scope}
webhooks:
- name: check.example.com
  clientConfig: {service: {namespace: shop, name: gone}}
  rules: [{apiGroups: [example.com], apiVersions: ['*'], resources: [widgets], operations: ['*'], scope: Cluster}]
---
kind: ValidatingWebhookConfiguration
metadata: {name: harmless-connect}
webhooks:
- name: check.example.com
  clientConfig: {service: {namespace: shop, name: gone}}
  rules: [{apiGroups: [example.com], apiVersions: ['*'], resources: [widgets], operations: [CONNECT]}]
---
kind: Service
metadata: {name: up}
spec: {ports: [{port: 443}]}
