# The permissions to install roles-run-migrate 1.0.0
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: rbac
    app.kubernetes.io/name: crd-bootstrap
    crd-bootstrap/bundle: roles-run-migrate
  name: crd-bootstrap:roles-run-migrate:user:roles-run-migrate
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
  - widgets.roles-run-migrate.example.com
  resources:
  - customresourcedefinitions
  verbs:
  - create
  - patch
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - widgets.roles-run-migrate.example.com
  resources:
  - customresourcedefinitions/status
  verbs:
  - patch
- apiGroups:
  - roles-run-migrate.example.com
  resources:
  - widgets
  verbs:
  - list
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: rbac
    app.kubernetes.io/name: crd-bootstrap
    crd-bootstrap/bundle: roles-run-migrate
  name: crd-bootstrap:roles-run-migrate:user:roles-run-migrate
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: crd-bootstrap:roles-run-migrate:user:roles-run-migrate
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: roles-run-migrate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: rbac
    app.kubernetes.io/name: crd-bootstrap
    crd-bootstrap/bundle: roles-run-migrate
  name: crd-bootstrap:roles-run-migrate:user:roles-run-migrate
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
    crd-bootstrap/bundle: roles-run-migrate
  name: crd-bootstrap:roles-run-migrate:user:roles-run-migrate
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: crd-bootstrap:roles-run-migrate:user:roles-run-migrate
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: roles-run-migrate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: rbac
    app.kubernetes.io/name: crd-bootstrap
    crd-bootstrap/bundle: roles-run-migrate
  name: crd-bootstrap:roles-run-migrate:user:roles-run-migrate
  namespace: kube-system
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - crd-bootstrap-roles-run-migrate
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
    crd-bootstrap/bundle: roles-run-migrate
  name: crd-bootstrap:roles-run-migrate:user:roles-run-migrate
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: crd-bootstrap:roles-run-migrate:user:roles-run-migrate
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: roles-run-migrate
