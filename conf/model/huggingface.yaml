_target_: tachisto.models.HuggingFace
name: ???
weights: default
size: null # its own
cut: null # before its own classifier
freeze: none
head: linear
