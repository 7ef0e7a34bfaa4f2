_target_: tachisto.models.FaceNet
weights: random
size: [192, 168]
channels: 1
cut: null
freeze: contrast # it has no weights, and its outputs are then kept
layers: null # those whose outputs are read
init: default # or he_normal, for random weights
head: linear
