# @package _global_
defaults: [dots, _self_]
description: Accuracy against the number of training patterns
threads: 1
data:
  test_per_class: 1000
  batch_size: 16
trainer:
  max_epochs: 10
  val_check_interval: 1.0
published: []
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.train_per_class: 3,10,30,100,300,1000
      seed: 0,1,2
