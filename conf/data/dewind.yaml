_target_: tachisto.paradigms.number.DeWindArrays
train_images: 1500
test_images: 1500
dots: mixed # 20 to 51 dots of several sizes, as people saw; or equal: 7 to 28 of one size
batch_size: 32
