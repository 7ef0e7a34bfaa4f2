_target_: tachisto.models.RandomCaption
