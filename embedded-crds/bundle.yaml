name: kubernetes-core
version: 0.1.0
