_target_: tachisto.models.Eigenfaces
count: 100
skip: 0 # leading components to leave out
size: [192, 168]
channels: 1
head: nearest
