apiVersion: owner-references-old-version.example.com/v1
kind: Part
metadata:
  name: child
  namespace: default
  ownerReferences:
  - apiVersion: owner-references-old-version.example.com/v1beta1
    kind: Thing
    name: one
    uid: UID-OF-ONE
spec:
  size: 1
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: child
  namespace: default
  ownerReferences:
  - apiVersion: owner-references-old-version.example.com/v1beta1
    kind: Thing
    name: one
    uid: UID-OF-ONE
