# @package _global_
defaults:
  - override /data: faces
  - override /model: face_net
  - _self_
description: Faces learned under frontal light and tested under harsher light, by six methods
data:
  train_angle: 12
task:
  lr: 3.0e-3
  head_lr: 1.0e-3
  weight_decay: 0.05
  label_smoothing: 0.1
trainer:
  max_epochs: 20
headline:
  - test/accuracy
  - test/accuracy_subset_2
  - test/accuracy_subset_3
  - test/accuracy_subset_4
  - test/accuracy_subset_5
  - test/other_class_nearer
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: raw_pixels,eigenfaces,eigenfaces_skip3,fisherfaces,tan_triggs,face_net
      seed: 0,1,2
