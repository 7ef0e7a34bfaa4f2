defaults: [torchvision, _self_]
name: alexnet
size: 227
