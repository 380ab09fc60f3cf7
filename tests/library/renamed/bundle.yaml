name: renamed
version: 2.0.0
moves:
  - {crd: widgets.renamed.example.com, from: .spec.tint, to: .spec.colour}
