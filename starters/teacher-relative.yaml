model: dca-unet-resnet18
model_options: {encoder: resnet18.a1_in1k}
pretrained: true
scaling: relative
foreground_share: 0.7 # Leaves about one crop in eight to the negatives.
augmentation: {gain: 0, gamma: 0.3, shift: 0.0625}
steps: 9000
validations: 12
weight_decay: 0.1
views: 1
