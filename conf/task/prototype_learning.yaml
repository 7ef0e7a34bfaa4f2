_target_: tachisto.paradigms.categories.PrototypeLearning
rates: null # a network's learning rates to choose from
