_target_: tachisto.models.HOG
size: 128
orientations: 9
pixels_per_cell: 16
cells_per_block: 2
block_norm: L2-Hys # or L2, L1, L1-sqrt
channels: 1
head: ridge
