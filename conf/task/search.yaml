defaults: [classification, _self_]
_target_: tachisto.paradigms.search.Search
lr: 1.0e-2
weight_decay: 0.05
