defaults: [none, _self_]
flip_x: true
