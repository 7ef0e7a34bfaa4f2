_target_: tachisto.models.FaceNet
weights: random
size: [192, 168]
channels: 1
cut: null
freeze: none
head: linear
