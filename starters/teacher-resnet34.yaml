model: dca-unet-resnet18
model_options: {encoder: resnet34.a1_in1k}
pretrained: true
augmentation: {shift: 0.0625}
steps: 2900
weight_decay: 0.1
