import numpy as np
import pytest

from landform.metrics.shapes import shape_counts, shape_scores


def boxes(*corners):
    mask = np.zeros((60, 60), dtype=bool)
    for top, left, bottom, right in corners:
        mask[top:bottom, left:right] = True
    return mask


def scores(actual, predicted, observed=None):
    return shape_scores(shape_counts(actual, predicted, boxes((0, 0, 60, 60)) if observed is None else observed))


@pytest.mark.parametrize(("shift", "f1", "iou"), [(0, 1, 1), (2, 1, 2 / 6), (3, 0, 1 / 7), (9, 0, 0)])
def test_a_straight_outline_that_is_shifted(shift, f1, iou):
    found = scores(boxes((0, 0, 60, 20)), boxes((0, 0, 60, 20 + shift)))
    assert (found["boundary_f1"], found["boundary_iou"], found["hd95"]) == pytest.approx((f1, iou, shift))


def test_objects_by_size():
    actual = boxes((1, 1, 3, 3), (1, 10, 4, 13), (10, 1, 20, 11), (30, 30, 50, 50))
    predicted = boxes((1, 1, 3, 2), (10, 1, 14, 11), (30, 30, 50, 50), (50, 1, 58, 9))
    found = {key[7:]: value for key, value in scores(actual, predicted).items() if key.startswith("object")}
    assert found == {
        **{"recall": 2 / 4, "recall_small": 1 / 2, "recall_medium": 0, "recall_large": 1},
        **{"precision": 3 / 4, "precision_small": 1, "precision_medium": 1 / 2, "precision_large": 1},
    }


def test_the_edge_of_nodata_is_no_outline():
    found = scores(boxes((0, 10, 60, 60)), boxes((0, 13, 60, 40)), observed=boxes((0, 0, 60, 40)))
    assert (found["boundary_f1"], found["hd95"]) == (0, 3)


def test_scores_with_nothing_to_count_are_left_out():
    assert scores(boxes(), boxes()) == {}
    assert scores(boxes((5, 5, 7, 7)), boxes()) == dict.fromkeys(
        ["boundary_f1", "boundary_iou", "object_recall", "object_recall_small"], 0
    )
