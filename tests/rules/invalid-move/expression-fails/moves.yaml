{crd: widgets.example.com, from: .spec.colour, to: .spec.color, value: "string(int(self))"}
