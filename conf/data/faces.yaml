_target_: tachisto.paradigms.faces.Faces
root: ???
train_angle: null # train on light within this many degrees of frontal, and test on the rest
train_per_class: null
val_per_class: null # none
test_per_class: null # a tenth, or with train_angle all of the rest
folds: null
stratify: true
group: auto
near_copies: true
size: [192, 168]
resize: crop
batch_size: 32
pixel_range: null # black and white in 16-bit files, such as [0,4095]; null finds them
