defaults: [torchvision, _self_]
name: alexnet
layers: [pool5]
