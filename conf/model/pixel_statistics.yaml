_target_: tachisto.models.PixelStatistics
size: 224
head: ridge
