_target_: tachisto.data.ImageFolder
root: ???
# A count or a share. null takes a split's own folder whole, or else 20% test, 10% val, the rest train.
train_per_class: null
val_per_class: null
test_per_class: null
stratify: true
size: null # the model's own
resize: stretch # or crop
grey: false
batch_size: 16
