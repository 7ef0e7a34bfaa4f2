_target_: tachisto.models.DotNet
weights: random
size: 150
channels: 1
cut: null
freeze: none
head: linear
