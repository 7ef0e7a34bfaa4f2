# @package _global_
defaults:
  - override /data: scenes
  - override /model: dinov2
  - _self_
description: "Eight scenes: a frozen modern backbone with a ridge read-out"
model:
  freeze: all
  head: ridge
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: 0,1,2,3,4
