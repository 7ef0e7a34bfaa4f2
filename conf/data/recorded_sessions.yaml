_target_: tachisto.paradigms.categories.RecordedSessions
responses: ??? # a table with a row a trial
keep_everyone: false # true keeps those who pressed one key or answered impossibly fast
