kind: APIService
metadata: {name: v1.example.com}
spec: {service: {namespace: shop, name: api}}
---
kind: APIService
metadata: {name: v2.example.com}
spec: {service: {namespace: shop, name: other-version}}
