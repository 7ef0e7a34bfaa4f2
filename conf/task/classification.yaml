_target_: tachisto.tasks.Classification
optimizer: adamw # or adam, sgd
lr: 1.0e-3
head_lr: null # the new last layer's own rate
momentum: 0.9
weight_decay: 1.0e-4
schedule: cosine # or constant
label_smoothing: 0
