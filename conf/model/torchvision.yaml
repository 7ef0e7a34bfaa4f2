_target_: tachisto.models.Torchvision
name: ???
weights: default
size: null # its own
cut: null # before its own classifier
freeze: none
head: linear
options: null # for its constructor
