_target_: tachisto.models.SceneNet
weights: random
size: 227
channels: 3
cut: null
freeze: none
head: linear
