# @package _global_
defaults:
  - override /data: number_arrays
  - override /model: alexnet_pool5
  - override /task: numerosity
  - _self_
description: Number-selective units, Weber's law, connectedness and grouping (Janini and Konkle 2020)
model:
  size: 224
  layers: [pool5]
trainer:
  precision: 32-true # selection turns on the signs of small correlations
