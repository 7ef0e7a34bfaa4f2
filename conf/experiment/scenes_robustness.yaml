# @package _global_
defaults:
  - override /data: scenes
  - override /model: resnet18
  - override /task: robustness
  - _self_
description: "Eight scenes: three frozen backbones under low contrast, noise and blur (data.root)"
data:
  test_per_class: 30
model:
  freeze: all
  head: ridge
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: mobilenet,resnet18,clip
