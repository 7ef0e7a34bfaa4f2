# @package _global_
defaults:
  - override /data: scenes
  - override /model: clip
  - _self_
description: "Eight scenes: the frozen image encoder of CLIP with a ridge read-out"
model:
  freeze: all
  head: ridge
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: 0,1,2,3,4
