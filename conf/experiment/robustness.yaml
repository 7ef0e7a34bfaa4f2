# @package _global_
defaults:
  - classify
  - override /task: robustness
  - _self_
description: Train once, and test as the images are degraded (data.root, task.manipulations)
