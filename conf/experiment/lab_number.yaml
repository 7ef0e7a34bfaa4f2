# @package _global_
defaults:
  - override /data: lab_number
  - override /model: alexnet_pool5
  - override /task: lab_number
  - _self_
description: People's responses to exported comparison, connectedness or grouping trials, beside a network
trainer:
  precision: 32-true
