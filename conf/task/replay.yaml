_target_: tachisto.tasks.Replay
rates: null # a network's learning rates to choose from
folds: 5
