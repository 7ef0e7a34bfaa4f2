_target_: tachisto.models.Pixels
size: 16
channels: 3
resample: bilinear # or nearest
head: nearest
