name: platform
bundles:
  - name: routes
    version: 1.6.1
    from: routes.yaml
    digest: sha256:18515907c803e6fca8d99178e15d61dd375b08bee81f7352d71c95167622ff66
  - name: listed
    version: 2.0.0
    from: [widgets.yaml, routes.yaml]
    include: "*.listed.example.com"
    exclude: [gadgets.listed.example.com]
    verifyOnly: [routes.listed.example.com]
    allow: ["data-loss=widgets.listed.example.com:.spec.old", downgrade]
    migrate: true
