kind: Service
metadata: {name: up}
spec: {ports: [{port: 443}]}
