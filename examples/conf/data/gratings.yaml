_target_: gratings.Gratings
tilt: 5 # degrees
noise: 60
per_class: 200
