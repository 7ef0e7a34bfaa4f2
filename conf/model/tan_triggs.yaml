_target_: tachisto.models.TanTriggs
size: [192, 168]
head: nearest_cosine
