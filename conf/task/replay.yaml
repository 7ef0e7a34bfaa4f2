_target_: tachisto.paradigms.categories.Replay
rates: null # a network's learning rates to choose from
folds: 5
