defaults: [lab_categories, _self_]
_target_: tachisto.paradigms.search.LabSearch
train_shapes: 30000
train_displays: 6000
val_displays: 250
