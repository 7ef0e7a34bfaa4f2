# @package _global_
defaults:
  - override /data: boxes
  - override /model: faster_rcnn
  - override /task: detection
  - _self_
description: Score a detector on your images (data.root) and boxes (data.annotations)
trainer:
  precision: 32-true # bf16 cannot place a box to the pixel
