_target_: tachisto.tasks.NumberComparison
