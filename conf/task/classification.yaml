_target_: tachisto.tasks.Classification
optimizer: adamw # any class of torch.optim by name, or a _partial_ config
lr: 1.0e-3
head_lr: null # the new last layer's own rate
momentum: 0.9
weight_decay: 1.0e-4
schedule: cosine # or constant, or a _partial_ config
label_smoothing: 0
