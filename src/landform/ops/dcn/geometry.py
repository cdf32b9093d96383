"""The shape of one DCNv4 call, which every back end shares."""

from typing import NamedTuple


class Geometry(NamedTuple):
    batch: int
    height: int
    width: int
    out_height: int
    out_width: int
    groups: int
    group_channels: int
    points: int
    packed: int  # Length of the last axis of offset_mask.
    stride_y: int
    stride_x: int
    origin_y: int  # Where the kernel's centre lies for the first output pixel.
    origin_x: int
    offset_scale: float


class Kernel(NamedTuple):
    """The sampling pattern, in the order of the official function's arguments."""

    height: int
    width: int
    stride_y: int
    stride_x: int
    pad_y: int
    pad_x: int
    dilation_y: int
    dilation_x: int
    remove_center: int

    def point_count(self) -> int:
        return self.height * self.width - self.remove_center

    def span(self) -> tuple[int, int]:
        """Pixels from the first row and column of points to the last."""
        return self.dilation_y * (self.height - 1), self.dilation_x * (self.width - 1)

    def output_shape(self, height: int, width: int) -> tuple[int, int]:
        span_y, span_x = self.span()
        return (
            (height + 2 * self.pad_y - span_y - 1) // self.stride_y + 1,
            (width + 2 * self.pad_x - span_x - 1) // self.stride_x + 1,
        )

    def grid(self) -> list[tuple[int, int]]:
        """Each point's (x, y) from the kernel's centre, column by column."""
        span_y, span_x = self.span()
        return [
            (column * self.dilation_x - span_x // 2, row * self.dilation_y - span_y // 2)
            for column in range(self.width)
            for row in range(self.height)
            if not (self.remove_center and (column, row) == (self.width // 2, self.height // 2))
        ]

    def geometry(self, value_shape: tuple[int, ...], packed: int, groups: int, offset_scale: float) -> Geometry:
        batch, height, width, channels = value_shape
        out_height, out_width = self.output_shape(height, width)
        span_y, span_x = self.span()
        return Geometry(
            *(batch, height, width, out_height, out_width, groups, channels // groups, self.point_count(), packed),
            *(self.stride_y, self.stride_x, span_y // 2 - self.pad_y, span_x // 2 - self.pad_x, offset_scale),
        )


def packed_width(groups: int, points: int) -> int:
    """The official length of the last axis of offset_mask: three numbers a point, padded to a multiple of 8."""
    return (3 * groups * points + 7) // 8 * 8
