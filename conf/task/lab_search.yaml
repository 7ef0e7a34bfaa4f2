defaults: [search, _self_]
_target_: tachisto.paradigms.search.SearchBesidePeople
