# @package _global_
defaults:
  - override /data: lab_search
  - override /model: dot_net
  - override /task: lab_search
  - _self_
description: People's responses to exported search displays, beside a network
trainer:
  max_epochs: 4
