# A pixel a grid cell, and a layer that still knows where the dots are.
defaults: [resnet18, _self_]
size: 50
cut: layer4
freeze: all
