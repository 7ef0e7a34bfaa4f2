defaults: [vgg16, _self_]
layers: [pool5]
