apiVersion: kustomize-webhook-patch.example.com/v1beta1
kind: Widget
metadata: {name: one, namespace: default}
spec: {team: a}
