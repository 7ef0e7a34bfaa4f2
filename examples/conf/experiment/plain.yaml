# @package _global_
defaults:
  - override /data: points
  - override /task: perceptron
  - _self_
description: How many hidden units does a circle need?
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      task.width: 2,8
      seed: 0,1,2
