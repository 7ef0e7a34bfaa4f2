defaults: [none, _self_]
flip_x: true
flip_y: true
rotation: 30
scale: 0.3
shear: 15
translation: 0.15
brightness: 0.5
contrast: 0.3
