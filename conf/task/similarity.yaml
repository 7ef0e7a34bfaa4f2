_target_: tachisto.paradigms.similarity.Similarity
pool: null # every unit; or mean, cls, grid, or a grid's side
