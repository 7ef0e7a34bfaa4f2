defaults: [dot_net, _self_]
_target_: tachisto.models.PatternNet
size: 50
