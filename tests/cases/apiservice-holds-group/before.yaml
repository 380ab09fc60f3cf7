apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.apiservice-holds-group.example.com
spec:
  group: apiservice-holds-group.example.com
  version: v1
  groupPriorityMinimum: 1500
  versionPriority: 200
  insecureSkipTLSVerify: true
  service:
    namespace: default
    name: gone
