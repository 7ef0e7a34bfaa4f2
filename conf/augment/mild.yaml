defaults: [none, _self_]
flip_x: true
scale: 0.1
translation: 0.05
brightness: 0.2
contrast: 0.2
