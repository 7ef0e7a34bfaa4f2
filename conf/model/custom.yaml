_target_: tachisto.models.Custom
network:
  _target_: ??? # module.Class
weights: random
size: 224
mean: [0.485, 0.456, 0.406] # one number each for a grey network
std: [0.229, 0.224, 0.225]
cut: null # before a last linear layer
freeze: none
layers: null # those whose outputs are read
init: default # or he_normal, for random weights
head: linear
