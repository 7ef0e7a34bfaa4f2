_target_: tachisto.paradigms.number.NumberBesidePeople
