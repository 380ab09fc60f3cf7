apiVersion: z.short-name-shadowed.example.com/v1
kind: Thing
metadata:
  name: one
  namespace: default
spec:
  size: 1
