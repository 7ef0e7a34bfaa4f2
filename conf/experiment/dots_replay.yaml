# @package _global_
defaults:
  - override /data: recorded_sessions
  - override /model: exemplar
  - override /task: replay
  - _self_
description: Observers take each person's own dot-pattern trials (data.responses)
trainer:
  precision: 32-true
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: prototype,exemplar,resnet18_readout
