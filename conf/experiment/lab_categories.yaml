# @package _global_
defaults:
  - dots_replay
  - override /data: lab_categories
  - _self_
description: People's responses to exported dot categories, beside observers (data.root, data.responses)
