# @package _global_
defaults:
  - numerosity
  - override /data: dewind
  - override /task: number_comparison
  - _self_
description: '"Which has more" and match-to-sample from a read-out, beside people'
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: alexnet_pool5,alexnet_untrained
      seed: 0,1,2,3,4
