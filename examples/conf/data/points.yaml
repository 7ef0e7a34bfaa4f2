_target_: circle.Points
per_class: 500
