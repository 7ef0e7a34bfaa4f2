defaults: [timm, _self_]
name: vgg16.tv_in1k
options: {drop_rate: 0.5} # the original dropout, which timm leaves out
