# @package _global_
defaults:
  - dots
  - override /model: tutorial_net
  - _self_
description: The network and recipe of Jason Sohn's dot-distortion tutorial
data:
  train_per_class: null
  test_per_class: null
  train_images: 16000 # totals, since neither divides by three
  test_images: 1600
  batch_size: 16
task:
  optimizer: adam
  lr: 1.0e-4
  weight_decay: 0
  label_smoothing: 0
  schedule: constant
trainer:
  max_epochs: 10
  val_check_interval: 1.0
