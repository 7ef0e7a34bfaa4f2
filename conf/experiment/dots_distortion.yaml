# @package _global_
defaults: [dots, _self_]
description: Accuracy against Posner's distortion level
threads: 1
data:
  train_per_class: 1000
  test_per_class: 1000
  batch_size: 32
trainer:
  max_epochs: 5
  val_check_interval: 1.0
published: []
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.distortion: 1,3,5,6,7.7,8.6,9.7
      seed: 0,1,2
