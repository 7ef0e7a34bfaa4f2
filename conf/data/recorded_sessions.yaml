_target_: tachisto.data.RecordedSessions
responses: ??? # a table with a row a trial
