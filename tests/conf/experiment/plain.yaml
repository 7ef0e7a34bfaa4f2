# @package _global_
defaults:
  - override /data: bars
  - override /task: plain_linear
  - _self_
trainer:
  max_epochs: 3
