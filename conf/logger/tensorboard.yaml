tensorboard:
  _target_: lightning.pytorch.loggers.TensorBoardLogger
  save_dir: null # the run's own folder
  name: tensorboard
