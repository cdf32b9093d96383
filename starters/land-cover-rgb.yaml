model: dvit-resnet18
model_options: {encoder: resnet18.a1_in1k}
pretrained: true
window: 96 # The encoder does better on enlarged chips.
augmentation: {gain: 0.3, band_gain: 0.1, gamma: 0.2, zoom: [1, 1.2]}
steps: 2000
