_target_: tachisto.models.Predictions
path: ??? # detections in COCO's results form
classes: null # what their category numbers mean: coco, or the names from 0 up
