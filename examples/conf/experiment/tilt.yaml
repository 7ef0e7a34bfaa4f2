# @package _global_
defaults:
  - override /data: gratings
  - override /model: custom
  - _self_
description: How small a tilt can a layer of simple cells tell?
model:
  network: {_target_: simple_cells.SimpleCells, cells: 8}
  size: 32
  mean: [0.5]
  std: [0.25]
task:
  lr: 1.0e-2
trainer:
  max_epochs: 6
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.tilt: 0,2,8
      seed: 0,1,2
