defaults: [resnet18_readout, _self_]
weights: random
