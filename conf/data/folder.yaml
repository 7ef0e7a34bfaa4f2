_target_: tachisto.data.ImageFolder
root: ???
labels: null # a CSV or Excel table of files and classes; null takes the classes from the folders
label_column: null # these three are found by their headings or content, unless you name them
image_column: null
split_column: null
target: null # a column of numbers, for +experiment=layers to predict
# A count or a share. null takes a split's own folder whole, or else 20% test, 10% val, the rest train.
train_per_class: null
val_per_class: null
test_per_class: null
folds: null # such as 5: each fifth of the images is the test set in turn
stratify: true
group: auto # what stays on one side of a split: a column, a subfolder's level, a pattern, or null
near_copies: true # whether they stay on one side too
masks: auto # or drop or keep, for flat pictures that are named after others
size: null # the model's own
resize: stretch # or crop, or maker for the resizing and cropping of the model's maker
pixel_range: null # black and white in 16-bit files, such as [0,4095]; null finds them
grey: false
batch_size: 16
