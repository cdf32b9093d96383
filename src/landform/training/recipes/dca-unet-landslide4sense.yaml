# The DCA-UNet paper on Landslide4Sense. What the paper leaves open follows MMSegmentation's Swin recipe.
model: dca-unet
pretrained: false
precision: float32
window: 128
foreground_share: 0
augmentation: {flip: true, turn: false, gain: 0, zoom: [1, 1]}
batch_size: 4
steps: 40000
validations: 10
optimizer: adamw
learning_rate: 6.0e-5
warmup: 0.0375 # 1,500 steps
weight_decay: 0.01
decay_on: all-but-norms
gradient_clip: null
loss: focal
start_at_class_shares: false
auxiliary_weight: 0.4
choose_threshold: false
overlap: 0.5
blending: mean-logits
