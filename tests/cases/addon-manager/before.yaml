apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.addon-manager.example.com
  annotations: {components.gke.io/layer: addon}
  labels: {addonmanager.kubernetes.io/mode: Reconcile}
spec:
  group: addon-manager.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              size: {type: integer}
