# The recipe of the University of Pittsburgh's CS1674.
defaults: [classification, _self_]
optimizer: sgd
lr: 1.0e-4
schedule: constant
