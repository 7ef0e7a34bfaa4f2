# Any other key of Lightning's Trainer can be added: +trainer.limit_train_batches=10
max_epochs: 3
accelerator: auto
devices: 1
precision: auto # bf16-mixed where the hardware has it, else 32-true
enable_progress_bar: true
