defaults:
  - _self_
  - data: dots
  - model: dot_net
  - task: classification
  - augment: none
  - callbacks: none
  - trainer: default
  - logger: wandb
  - override hydra/launcher: workers
  - override hydra/help: tachisto

seed: 0
threads: null # for each job; null takes every core. With fewer, CPU jobs run side by side.
output: outputs
study: null # the experiment's name
description: ""
headline: null # the metrics in the summary, if not the task's own; the first is compared
published: []
optimized_metric: val/accuracy # what a job returns to a sweeper that searches

hydra:
  job:
    name: train
  run:
    dir: ${in_study:hydra/${now:%Y-%m-%d_%H-%M-%S_%f}}
  sweep:
    dir: ${hydra.run.dir}
  callbacks:
    tachisto:
      _target_: tachisto.runs.command.BeforeJobs
  job_logging:
    loggers: # These tell of each file that they fetch.
      timm: {level: WARNING}
      httpx: {level: WARNING}
      httpx2: {level: WARNING}
