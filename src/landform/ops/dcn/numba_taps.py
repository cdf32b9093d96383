"""The first pass of every DCNv4 kernel: from offsets to *taps*, an address and a weight for each corner.

An *item* is one group of one output pixel, and a *run* is as many items as keep their taps in the first-level
cache. Taps are made 16 points at a time and without branches. A corner outside the image gets the address of
a spare row, so the second pass, over channels, needs no bounds checks either.
"""

from typing import NamedTuple

from landform.ops.cpu.launch import Fixed, routine
from landform.ops.cpu.pointers import Pointer, address_of, as_addresses, load, load_first, store
from landform.ops.cpu.tiles import BLOCK, padded
from landform.ops.cpu.vectors import Lanes, floor, known, to_integers, unzip, where
from landform.ops.dcn.geometry import Geometry

TAP_PLANES = 15


@routine
def run_items(points: int) -> int:
    return max(1, 288 // points)


@routine
def plane_size(points: int) -> int:
    """Room for one number of each point of a run, and for a vector that overshoots the last."""
    return (run_items(points) * points + 2 * BLOCK - 1) // BLOCK * BLOCK


class Taps(NamedTuple):
    """Scratch memory for a run. Each member is one plane, or four: one for each corner."""

    x: Pointer  # Coordinates; after `make_taps`, their fractional parts.
    y: Pointer
    mask: Pointer
    weights: Pointer
    addresses: Pointer
    spare: Pointer  # The first element after the planes.


@routine
def taps_at(memory: Pointer, point_count: Fixed) -> Taps:
    plane = plane_size(known(point_count))
    addresses, spare = as_addresses(memory + 7 * plane), memory + TAP_PLANES * plane
    return Taps(memory, memory + plane, memory + 2 * plane, memory + 3 * plane, addresses, spare)


@routine
def read_points(
    lanes: Lanes,
    point_count: Fixed,
    memory: Pointer,
    offset_mask: Pointer,
    grid: Pointer,
    shape: Geometry,
    pixel: int,
    group: int,
    groups: tuple[int, int],
    items: int,
) -> None:
    """Unpacks `items` items from `group` of `pixel` on, taking of each pixel the groups in the range `groups`."""
    points, taps = known(point_count), taps_at(memory, point_count)
    end, grid_y = (shape.batch * shape.out_height * shape.out_width * shape.packed, grid + padded(lanes, points))
    row, column = pixel // shape.out_width % shape.out_height, pixel % shape.out_width
    for item in range(items):
        centre_x, centre_y = column * shape.stride_x + shape.origin_x, row * shape.stride_y + shape.origin_y
        start = pixel * shape.packed + 3 * points * group
        # Lanes past the item's last point hold junk, which the next item overwrites.
        for point in range(0, points, BLOCK):
            pairs, masks, place = start + 2 * point, start + 2 * points + point, item * points + point
            dx, dy = unzip(
                load_first(lanes, offset_mask + pairs, end - pairs),
                load_first(lanes, offset_mask + (pairs + BLOCK), end - pairs - BLOCK),
            )
            store(taps.x + place, centre_x + shape.offset_scale * (load(lanes, grid + point) + dx))
            store(taps.y + place, centre_y + shape.offset_scale * (load(lanes, grid_y + point) + dy))
            store(taps.mask + place, load_first(lanes, offset_mask + masks, end - masks))
        group += 1
        if group == groups[1]:
            group, pixel, column = groups[0], pixel + 1, column + 1
            if column == shape.out_width:
                row, column = row + 1, 0


@routine
def make_taps(
    lanes: Lanes, point_count: Fixed, memory: Pointer, items: int, shape: Geometry, pixels: Pointer, pixel_stride: int
) -> None:
    """Finds the corners of each point among `pixels`. Points that are not live get an x fraction of -1."""
    taps, plane = taps_at(memory, point_count), plane_size(known(point_count))
    origin, outside = address_of(pixels), address_of(taps.spare)
    step_x = address_of(pixels + pixel_stride) - origin
    step_y = step_x * shape.width
    for point in range(0, items * known(point_count), BLOCK):
        x, y = load(lanes, taps.x + point), load(lanes, taps.y + point)
        live = (x > -1) & (x < shape.width) & (y > -1) & (y < shape.height)
        x, y, mask = where(live, x, 0), where(live, y, 0), where(live, load(lanes, taps.mask + point), 0)
        left, top = floor(x), floor(y)
        x, y = x - left, y - top
        store(taps.x + point, where(live, x, -1))
        store(taps.y + point, y)

        weights, upper, lower = taps.weights + point, mask * (1 - y), mask * y
        store(weights, upper * (1 - x))
        store(weights + plane, upper * x)
        store(weights + 2 * plane, lower * (1 - x))
        store(weights + 3 * plane, lower * x)

        addresses, corner = (taps.addresses + point, origin + to_integers(top) * step_y + to_integers(left) * step_x)
        has_top, has_bottom = live & (top >= 0), live & (top < shape.height - 1)
        has_left, has_right = left >= 0, left < shape.width - 1
        store(addresses, where(has_top & has_left, corner, outside))
        store(addresses + plane, where(has_top & has_right, corner + step_x, outside))
        store(addresses + 2 * plane, where(has_bottom & has_left, corner + step_y, outside))
        store(addresses + 3 * plane, where(has_bottom & has_right, corner + (step_y + step_x), outside))


@routine
def runs_an_image(shape: Geometry) -> int:
    return -(-shape.out_height * shape.out_width * shape.groups // run_items(shape.points))


@routine
def prepare_run(
    lanes: Lanes,
    point_count: Fixed,
    memory: Pointer,
    run: int,
    value: Pointer,
    offset_mask: Pointer,
    grid: Pointer,
    shape: Geometry,
) -> tuple[int, int]:
    """Makes the taps of a run of consecutive items, and returns its first item and its length."""
    items, channels = shape.out_height * shape.out_width * shape.groups, shape.groups * shape.group_channels
    image, start = run // runs_an_image(shape), run % runs_an_image(shape) * run_items(shape.points)
    first, count = image * items + start, min(run_items(shape.points), items - start)
    pixel, group = first // shape.groups, first % shape.groups
    read_points(lanes, point_count, memory, offset_mask, grid, shape, pixel, group, (0, shape.groups), count)
    make_taps(lanes, point_count, memory, count, shape, value + image * shape.height * shape.width * channels, channels)
    return first, count
