# @package _global_
defaults:
  - override /data: faces
  - override /model: face_net
  - _self_
description: Faces on a 90/10 split, with and without brightness and contrast jitter (data.root)
threads: 1
task:
  lr: 3.0e-3
  head_lr: 1.0e-3
  weight_decay: 0.05
  label_smoothing: 0.1
trainer:
  max_epochs: 6
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      augment: none,jitter
      seed: 0,1,2,3,4
