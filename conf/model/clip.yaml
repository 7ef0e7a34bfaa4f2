defaults: [timm, _self_]
name: vit_base_patch32_clip_quickgelu_224.openai
