_target_: tachisto.paradigms.number.NumberComparison
