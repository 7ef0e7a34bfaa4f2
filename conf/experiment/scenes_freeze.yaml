# @package _global_
defaults: [scenes, _self_]
description: "Eight scenes: frozen against tuned, with 10 images a class"
data:
  train_per_class: 10
hydra:
  sweeper:
    params:
      model.freeze: all,none
