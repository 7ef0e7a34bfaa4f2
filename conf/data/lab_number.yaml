defaults: [lab_categories, _self_]
_target_: tachisto.paradigms.number.LabNumber
train_images: 1500
batch_size: 32
