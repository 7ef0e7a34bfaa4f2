_target_: lightning.pytorch.loggers.WandbLogger
mode: auto # online when logged in, else offline
project: tachisto
entity: null
tags: []
upload_images: false # whether your own pictures may go to W&B
upload_people: false # whether participants' scores and groups may
