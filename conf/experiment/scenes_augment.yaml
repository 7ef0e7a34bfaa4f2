# @package _global_
defaults: [scenes, _self_]
description: "Eight scenes: 3, 10 and 100 images a class, with and without augmentation"
hydra:
  sweeper:
    params:
      data.train_per_class: 3,10,100
      augment: none,flip,geometric
