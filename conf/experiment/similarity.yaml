# @package _global_
defaults:
  - override /data: compared
  - override /model: resnet18
  - override /task: similarity
  - _self_
description: Compare each layer with people's or a brain's dissimilarities (data.root, data.dissimilarities)
