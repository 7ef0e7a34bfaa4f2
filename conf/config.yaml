defaults:
  - _self_
  - data: dots
  - model: dot_net
  - task: classification
  - augment: none
  - trainer: default
  - logger: wandb

seed: 0
threads: null # for each job; null takes every core. With fewer, CPU jobs run side by side.
output: outputs
study: null # the experiment's name
description: ""
headline: null # the metrics in the summary, if not the task's own; the first is compared
published: []
