# @package _global_
defaults:
  - override /data: search_displays
  - override /model: search_net
  - override /task: search
  - _self_
description: Visual search among seven shapes, by a classifier of single shapes and by a detector
trainer:
  max_epochs: 4
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: dot_net,search_net
