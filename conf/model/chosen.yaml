# Validation chooses among these. Leave one out with model.descriptors.dinov2=null.
defaults:
  - pixels@descriptors.pixels
  - hog@descriptors.hog
  - gist@descriptors.gist
  - resnet18@descriptors.resnet18
  - dinov2@descriptors.dinov2
  - _self_
_target_: tachisto.models.Candidates
