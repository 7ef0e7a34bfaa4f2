_target_: tachisto.data.ImageFolder
root: ???
# A count or a share. null takes a split's own folder whole, or else 20% test, 10% val, the rest train.
train_per_class: null
val_per_class: null
test_per_class: null
folds: null # such as 5: each fifth of the images is the test set in turn
stratify: true
group: auto # what stays on one side of a split: a subfolder's level, a pattern in the name, or null
near_copies: true # whether they stay on one side too
size: null # the model's own
resize: stretch # or crop
grey: false
batch_size: 16
