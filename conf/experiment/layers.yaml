# @package _global_
defaults:
  - override /data: folder
  - override /model: resnet18
  - override /task: layers
  - _self_
description: Read classes or a number out of each layer of a network (data.root)
