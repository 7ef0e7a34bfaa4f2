_target_: tachisto.models.HuggingFaceDetector
name: facebook/detr-resnet-50 # or any other object detector on the hub, or a folder
weights: default
size: null # squash images to this first, such as 224
