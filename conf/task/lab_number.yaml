_target_: tachisto.tasks.NumberBesidePeople
