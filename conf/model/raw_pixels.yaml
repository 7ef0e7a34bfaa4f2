_target_: tachisto.models.Pixels
size: [192, 168]
channels: 1
head: nearest
