_target_: tachisto.models.GIST
size: 128
scales: 4
orientations: 8
grid: 4
head: ridge
