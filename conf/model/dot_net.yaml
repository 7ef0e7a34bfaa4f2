_target_: tachisto.models.DotNet
weights: random
size: 150
channels: 1
cut: null
freeze: none
layers: null # those whose outputs are read
init: default # or he_normal, for random weights
head: linear
