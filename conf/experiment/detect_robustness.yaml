# @package _global_
defaults: [detect, _self_]
description: Score a detector as its images are degraded (data.root, data.annotations)
task:
  manipulation: contrast
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      task.level: 1,0.3,0.1,0.03
