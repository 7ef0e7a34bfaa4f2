defaults: [classification, _self_]
_target_: tachisto.paradigms.robustness.Robustness
manipulations: [contrast, uniform_noise, low_pass] # built-in names, or your own module.function
levels: {} # in place of the usual ones, as in +task.levels.contrast=[1,0.3,0.1,0.03]
train_on: null # a manipulation, of which each training image gets one level
