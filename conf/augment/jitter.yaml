defaults: [none, _self_]
brightness: 0.5
contrast: 0.3
