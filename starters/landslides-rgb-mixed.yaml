foreground_share: 0.7
augmentation: {gain: 0, gamma: 0.3, shift: 0.0625}
steps: 3500
validations: 5
weight_decay: 0.1
views: 1
