_target_: tachisto.models.TorchvisionDetector
name: fasterrcnn_resnet50_fpn # or any other of torchvision's detectors
weights: default
size: null # squash images to this first, such as 224
classes: null # for tuned weights: their names from 0 up, the background first
options: null # for its constructor
