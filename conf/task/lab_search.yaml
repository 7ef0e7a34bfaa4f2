defaults: [search, _self_]
_target_: tachisto.tasks.SearchBesidePeople
