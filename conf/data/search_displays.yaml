_target_: tachisto.paradigms.search.SearchDisplays
categories: [2048, 314, 777]
distortion: 3
total_shapes: 7
overlap: false
target_probability: 0.5
train_shapes: 30000 # for a classifier; half of them belong to no category
train_displays: 6000 # for a detector
val_displays: 250
test_displays: 500
vary: # further tests of the same trained observer, one setting at a time; null for none
  distortion: [1, 3, 5, 7.7]
  total_shapes: [1, 4, 7, 12]
  overlap: [false, true]
  target_probability: [0.1, 0.5, 0.9]
shapes_a_batch: 128
batch_size: 16
