_target_: tachisto.paradigms.dots.DotCategories
categories: [2048, 314, 777]
distortion: 7.7
style: polygon # or dots
train_per_class: 100000
val_per_class: 500
test_per_class: 10000
batch_size: 128
