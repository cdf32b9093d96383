"""What the training loop needs to know about segmentation."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from landform.data.segmentation import Batch, SegmentationData
from landform.metrics.confusion import confusion_matrix, segmentation_scores
from landform.metrics.threshold import LEVELS, best_threshold, to_levels
from landform.nn import DiceCrossEntropyLoss, FocalLoss
from landform.training.recipe import Recipe


class Segmentation:
    main_score = "f1"

    def __init__(self, data: SegmentationData, recipe: Recipe) -> None:
        self.data, self.recipe = data, recipe
        weights = [0.1] + [1.0] * (len(data.classes) - 1)
        self._loss = FocalLoss(channel_weights=weights) if recipe.loss == "focal" else DiceCrossEntropyLoss()

    def batches(self, seed: int) -> Iterator[Batch]:
        return self.data.training_batches(
            self.recipe.batch_size, seed, foreground_share=self.recipe.foreground_share
        )

    def loss(self, output: Any, batch: Batch) -> torch.Tensor:
        main, *auxiliary = output if isinstance(output, tuple) else [output]
        return sum(
            (self.recipe.auxiliary_weight * self._loss(logits, batch["mask"]) for logits in auxiliary),
            self._loss(main, batch["mask"]),
        )

    def validate(self, predict: Callable[[torch.Tensor], torch.Tensor]) -> tuple[dict[str, float], float]:
        """The scores at the best threshold, and that threshold."""
        classes = len(self.data.classes)
        counts = np.zeros((classes, LEVELS + 1 if classes == 2 else classes), dtype=np.int64)
        for batch in self.data.validation_batches(self.recipe.batch_size):
            probabilities = predict(batch["image"]).softmax(1).cpu().numpy()
            predicted = to_levels(probabilities[:, 1]) if classes == 2 else probabilities.argmax(axis=1)
            counts += confusion_matrix(batch["mask"].numpy(), predicted, *counts.shape)
        threshold, matrix = best_threshold(counts) if classes == 2 else (0.5, counts)
        return segmentation_scores(matrix), threshold
