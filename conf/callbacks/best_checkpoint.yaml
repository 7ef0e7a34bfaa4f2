# The run is tested and saved with this checkpoint's weights.
best_checkpoint:
  _target_: lightning.pytorch.callbacks.ModelCheckpoint
  monitor: val/accuracy
  mode: max
  filename: best
  enable_version_counter: false
