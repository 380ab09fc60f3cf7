# The permissions to install roles-run 1.0.0
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: rbac
    app.kubernetes.io/name: crd-bootstrap
    crd-bootstrap/bundle: roles-run
  name: crd-bootstrap:roles-run:user:roles-run
rules:
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - widgets.roles-run.example.com
  resources:
  - customresourcedefinitions
  verbs:
  - create
  - patch
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - widgets.roles-run.example.com
  resources:
  - customresourcedefinitions/status
  verbs:
  - patch
- apiGroups:
  - roles-run.example.com
  resources:
  - widgets
  verbs:
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: rbac
    app.kubernetes.io/name: crd-bootstrap
    crd-bootstrap/bundle: roles-run
  name: crd-bootstrap:roles-run:user:roles-run
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: crd-bootstrap:roles-run:user:roles-run
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: roles-run
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: rbac
    app.kubernetes.io/name: crd-bootstrap
    crd-bootstrap/bundle: roles-run
  name: crd-bootstrap:roles-run:user:roles-run
  namespace: default
rules:
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: rbac
    app.kubernetes.io/name: crd-bootstrap
    crd-bootstrap/bundle: roles-run
  name: crd-bootstrap:roles-run:user:roles-run
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: crd-bootstrap:roles-run:user:roles-run
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: roles-run
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: rbac
    app.kubernetes.io/name: crd-bootstrap
    crd-bootstrap/bundle: roles-run
  name: crd-bootstrap:roles-run:user:roles-run
  namespace: kube-system
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - crd-bootstrap-roles-run
  resources:
  - leases
  verbs:
  - get
  - create
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: rbac
    app.kubernetes.io/name: crd-bootstrap
    crd-bootstrap/bundle: roles-run
  name: crd-bootstrap:roles-run:user:roles-run
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: crd-bootstrap:roles-run:user:roles-run
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: roles-run
