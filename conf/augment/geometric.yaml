defaults: [none, _self_]
flip_x: true
rotation: 15
scale: 0.2
shear: 10
translation: 0.1
