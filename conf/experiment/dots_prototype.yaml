# @package _global_
defaults:
  - override /data: prototype_design
  - override /model: exemplar
  - override /task: prototype_learning
  - _self_
description: Prototype learning by five observers, beside people (Posner and Keele 1968)
threads: 1
trainer:
  precision: 32-true
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: prototype,exemplar,pattern_net,resnet18_readout,untrained_readout
      data.distortion: low,medium,high,mixed
      seed: range(10)
