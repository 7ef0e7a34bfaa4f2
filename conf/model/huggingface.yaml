_target_: tachisto.models.from_huggingface
name: ???
weights: default
size: null # its own
cut: null # before its own classifier
freeze: none
layers: null # those whose outputs are read
init: default # or he_normal, for random weights
head: linear
