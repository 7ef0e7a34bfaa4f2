_target_: tachisto.models.ExemplarModel
sensitivity: 0.3 # for simulated participants; with people it is fitted
