defaults: [resnet18, _self_]
freeze: all
head: ridge
