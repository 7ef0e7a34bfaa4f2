defaults: [timm, _self_]
name: vit_base_patch32_clip_quickgelu_224.openai
# Under this name timm fetches the repository's safetensors file.
options: {pretrained_cfg_overlay: {hf_hub_filename: open_clip_pytorch_model.bin}}
