_target_: tachisto.paradigms.detection.AnnotatedPhotos
root: ???
annotations: ??? # a COCO, Label Studio, CVAT or CSV file, or a folder of VOC, YOLO or LabelMe files
class_names: null # the file that names YOLO's classes, if there are several
classes: null # score only these, such as [car]
rename: null # the file's names as the detector's, such as {auto:car}
batch_size: 8
pixel_range: null # black and white in 16-bit files, such as [0,4095]; null finds them
