# @package _global_
description: Three dot-pattern categories, learned by a small fast network
task:
  lr: 1.0e-2
  weight_decay: 0.05
  label_smoothing: 0.05
trainer:
  max_epochs: 1 # new patterns teach more than repeated ones, and cost almost nothing
  val_check_interval: 0.1
published:
  - metric: test/accuracy
    value: 0.9975
    source: Jason Sohn's tutorial, with its own network and generator
    where: {data.distortion: 7.7, data.categories: [2048, 314, 777], data.style: polygon}
