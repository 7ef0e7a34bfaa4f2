_target_: tachisto.models.SearchNet
