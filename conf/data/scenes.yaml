defaults: [folder, _self_]
train_per_class: 100
val_per_class: 0
test_per_class: 50
