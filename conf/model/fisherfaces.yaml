_target_: tachisto.models.Fisherfaces
count: null # principal components kept first; null is images minus classes
size: [192, 168]
channels: 1
head: nearest
