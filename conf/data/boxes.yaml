_target_: tachisto.paradigms.detection.AnnotatedPhotos
root: ???
annotations: ??? # COCO JSON, CSV, or a folder of VOC XML or YOLO text
classes: null # score only these, such as [car]
rename: null # the file's names as the detector's, such as {auto:car}
batch_size: 8
