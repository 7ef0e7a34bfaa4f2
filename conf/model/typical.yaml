_target_: tachisto.models.TypicalCaption
