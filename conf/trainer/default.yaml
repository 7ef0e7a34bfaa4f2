# Any other key of Lightning's Trainer can be added: +trainer.limit_train_batches=10
max_epochs: 3
val_check_interval: 1.0 # share of an epoch between points of the learning curves
accelerator: auto
devices: 1
precision: auto # float32, with training steps in bf16 where the hardware has it
enable_progress_bar: true
