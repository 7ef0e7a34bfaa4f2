_target_: tachisto.data.DeWindArrays
train_images: 1500
test_images: 1500
batch_size: 32
