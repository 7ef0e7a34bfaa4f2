_target_: tachisto.paradigms.detection.Detection
# These decide the IoUs, errors and pictures. Average precision needs neither.
score_threshold: 0.5
iou_threshold: 0.5
manipulation: null # degrades each image first, such as contrast, by this level
level: null
