{crd: widgets.example.com, from: .spec.colour, to: .spec.color}
