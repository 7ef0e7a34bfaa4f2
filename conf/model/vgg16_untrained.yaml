defaults: [vgg16_pool5, _self_]
weights: random
init: he_normal
