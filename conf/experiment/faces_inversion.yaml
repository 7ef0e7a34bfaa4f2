# @package _global_
defaults:
  - override /data: faces
  - override /model: face_net
  - override /task: robustness
  - _self_
description: Faces learned upright, and tested as they are turned upside down (data.root)
task:
  manipulations: [rotation]
  lr: 3.0e-3
  head_lr: 1.0e-3
  weight_decay: 0.05
  label_smoothing: 0.1
trainer:
  max_epochs: 6
headline: [rotation/cost, rotation/accuracy_0, rotation/accuracy_180]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: face_net,tan_triggs,resnet18_ridge
      seed: 0,1,2
