_target_: tachisto.tasks.PrototypeLearning
rates: null # a network's learning rates to choose from
