# The student. It starts from teacher-relative.
batch_size: 16
learning_rate: 0.0015
augmentation: {gain: 0, gamma: 0.2}
steps: 7000
validations: 7
views: 1
