# @package _global_
defaults:
  - override /data: captions
  - override /model: hog
  - override /task: retrieval
  - _self_
description: Borrow a caption from the nearest image, by each descriptor (data.root, data.annotations)
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: random,typical,pixels,hog,gist,resnet18,dinov2,chosen
