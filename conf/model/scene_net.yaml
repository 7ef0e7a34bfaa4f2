_target_: tachisto.models.SceneNet
weights: random
size: 227
channels: 3
cut: null
freeze: none
layers: null # those whose outputs are read
init: default # or he_normal, for random weights
head: linear
