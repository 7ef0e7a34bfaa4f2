_target_: plain_lightning.Linear
lr: 0.1
