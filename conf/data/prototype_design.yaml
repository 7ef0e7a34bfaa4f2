_target_: tachisto.paradigms.categories.PrototypeDesign
distortion: medium # of the training items: low, medium, high, mixed, or a Posner level
category_count: 3
train_per_class: 6
train_trials: 270
test_per_class: 20 # of each kind of new distortion
