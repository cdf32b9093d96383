model: dca-unet-resnet18
model_options: {encoder: resnet18.a1_in1k}
pretrained: true
steps: 4500
