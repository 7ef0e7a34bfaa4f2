# @package _global_
defaults: [scenes, _self_]
description: "Eight scenes: AlexNet cut before fc6 against before fc8"
hydra:
  sweeper:
    params:
      model.cut: fc6,fc8
