# The LC4-DViT authors' training on three classes of SIRI-WHU.
base: lc4-dvit-aid
classes: [harbor, pond, river]
test_share: 0.1
validation_share: 0.1
