_target_: tachisto.data.Augmentation
flip_x: false
flip_y: false
rotation: 0 # degrees, either way
scale: 0 # factors from 1 - scale to 1 + scale
shear: 0 # degrees, either way
translation: 0 # share of the side, either way
brightness: 0 # factors, as for scale
contrast: 0
