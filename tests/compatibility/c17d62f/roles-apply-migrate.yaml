# The permissions to install roles-apply-migrate 1.0.0
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: rbac
    app.kubernetes.io/name: crd-bootstrap
    crd-bootstrap/bundle: roles-apply-migrate
  name: crd-bootstrap:roles-apply-migrate:user:roles-apply-migrate
rules:
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - list
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - widgets.roles-apply-migrate.example.com
  resources:
  - customresourcedefinitions
  verbs:
  - create
  - patch
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - widgets.roles-apply-migrate.example.com
  resources:
  - customresourcedefinitions/status
  verbs:
  - patch
- apiGroups:
  - roles-apply-migrate.example.com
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
    crd-bootstrap/bundle: roles-apply-migrate
  name: crd-bootstrap:roles-apply-migrate:user:roles-apply-migrate
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: crd-bootstrap:roles-apply-migrate:user:roles-apply-migrate
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: roles-apply-migrate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: rbac
    app.kubernetes.io/name: crd-bootstrap
    crd-bootstrap/bundle: roles-apply-migrate
  name: crd-bootstrap:roles-apply-migrate:user:roles-apply-migrate
  namespace: kube-system
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - crd-bootstrap-roles-apply-migrate
  resources:
  - leases
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: rbac
    app.kubernetes.io/name: crd-bootstrap
    crd-bootstrap/bundle: roles-apply-migrate
  name: crd-bootstrap:roles-apply-migrate:user:roles-apply-migrate
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: crd-bootstrap:roles-apply-migrate:user:roles-apply-migrate
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: roles-apply-migrate
