# @package _global_
defaults:
  - override /data: number_arrays
  - override /model: alexnet_pool5
  - override /task: numerosity
  - _self_
description: The same probe on VGG-16, on untrained networks and on pixel statistics
trainer:
  precision: 32-true
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: alexnet_pool5,alexnet_untrained,pixel_statistics,vgg16_pool5,vgg16_untrained
      seed: 0,1,2
