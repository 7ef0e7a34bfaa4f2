# @package _global_
description: Three dot-pattern categories, learned by a small fast network
task:
  lr: 5.0e-3
published:
  - metric: test/accuracy
    value: 0.9975
    source: Jason Sohn's tutorial, with its own network and generator
    where: {data.distortion: 7.7, data.categories: [2048, 314, 777], data.style: polygon}
