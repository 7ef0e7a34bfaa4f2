_target_: tachisto.paradigms.layers.LayerReadouts
pool: mean # or cls, grid, a grid's side, or null for every unit
target: null # a number that the data give for each image; for a table, set data.target
