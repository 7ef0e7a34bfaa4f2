# @package _global_
defaults:
  - override /data: scenes
  - override /model: scene_net
  - override /task: course_sgd
  - _self_
description: "Eight scenes: a two-layer network from scratch (slow without a GPU)"
trainer:
  max_epochs: 5
published:
  - metric: test/accuracy
    value: 0.42
    source: The CS1674 instructor's rough figure, in MATLAB
    where: {model: scene_net, augment: none, data.train_per_class: 100}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: 0,1,2,3,4
