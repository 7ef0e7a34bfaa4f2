_target_: plain_lightning.Bars
