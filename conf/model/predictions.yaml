_target_: tachisto.models.Predictions
path: ??? # detections in COCO's results form
classes: null # what their category numbers mean: coco, from_0, from_1, or the names from 0 up
