apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.expired-ca-overwrites.example.com}
spec:
  group: expired-ca-overwrites.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1beta1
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
  - name: v1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              size: {type: integer}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {name: webhook, namespace: default}
        caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJrakNDQVRtZ0F3SUJBZ0lVVkJKQ1liQUU1VmFoNHBtMmZ2VXdEak9xbi9Jd0NnWUlLb1pJemowRUF3SXcKSGpFY01Cb0dBMVVFQXd3VGQyVmlhRzl2YXk1bGVHRnRjR3hsTG1OdmJUQWdGdzB5TmpFeU1qVXdPRFEwTWpWYQpHQTh5TVRJMk1USXdNVEE0TkRReU5Wb3dIakVjTUJvR0ExVUVBd3dUZDJWaWFHOXZheTVsZUdGdGNHeGxMbU52CmJUQlpNQk1HQnlxR1NNNDlBZ0VHQ0NxR1NNNDlBd0VIQTBJQUJCa0ZPekpzK1ljOWhQS2s0YnZkQm1IYlkzOEYKOXQzV1I2U3c5dkxzVHZXMjRuT1NzNiszMDRqU01LdGZmSmNOejBsMlZ0bm1HMFhQRVNSZjNsdzl1dmlqVXpCUgpNQjBHQTFVZERnUVdCQlNVR1JGQ1dpQU45dEtOZlphTVhVd3pzSmtjL0RBZkJnTlZIU01FR0RBV2dCU1VHUkZDCldpQU45dEtOZlphTVhVd3pzSmtjL0RBUEJnTlZIUk1CQWY4RUJUQURBUUgvTUFvR0NDcUdTTTQ5QkFNQ0EwY0EKTUVRQ0lCMjlYWVpCRVFKdFMyTlBDWW1IWlI1MTg5MUhQMWFVZ00yek5zbUN4WXZ6QWlBLzg0T3VoaFVHQWFxMQplejhZaUlITTJXWDh4c1VKWVp3Q3IyaHdqNmNwQnc9PQotLS0tLUVORCBDRVJUSUZJQ0FURS0tLS0tCg==
