# The LC4-DViT authors' training on eight classes of AID.
model: dvit
pretrained: false
precision: float32
window: 512
scaling: imagenet
classes: [Beach, Bridge, Desert, Forest, Mountain, Pond, Port, River]
test_share: 0.2
validation_share: 0.16 # A fifth of the rest.
augmentation: {flip: false, turn: false, gain: 0, zoom: [1, 1]}
batch_size: 16
epochs: 30
validations: 30
optimizer: adamw
learning_rate: 1.0e-4
schedule: constant
warmup: 0
weight_decay: 0.01
decay_on: all
gradient_clip: null
loss: cross-entropy
label_smoothing: 0
