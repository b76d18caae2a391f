"""The schedule of a kernel that has no tuning record. TVM's own is plain loops on one thread."""

import math
from contextlib import suppress

from tvm import tirx
from tvm.s_tir import SBlockRealize, Schedule, ScheduleError
from tvm.s_tir.schedule import LoopRV, SBlockRV

# A tile of sums that fits in AVX2's sixteen registers.
_TILE_ROWS, _TILE_COLUMNS = 4, 16
# Fewer steps than this take less time than waking the threads.
_PARALLEL_STEPS = 1 << 15


def default_schedule(kernel: tirx.PrimFunc) -> Schedule:
    """Each step is optional: TVM refuses one that would change the result."""
    schedule = Schedule(kernel, error_render_level="none")
    for block in _blocks(schedule):
        if not _is_reduction(schedule, block) and not _feeds_reduction(schedule, block):
            with suppress(ScheduleError):
                schedule.compute_inline(block)
    for block in _blocks(schedule):
        with suppress(ScheduleError):
            _schedule_block(schedule, block)
    return schedule


def _blocks(schedule: Schedule) -> list[SBlockRV]:
    if not isinstance(schedule.mod["main"].body, SBlockRealize):
        return []
    return list(schedule.get_child_blocks(schedule.get_sblock("root")))


def _is_reduction(schedule: Schedule, block: SBlockRV) -> bool:
    return any(axis.iter_type != axis.DataPar for axis in schedule.get(block).iter_vars)


def _feeds_reduction(schedule: Schedule, block: SBlockRV) -> bool:
    """Inlined, it would be computed again for each term of the sum."""
    return any(_is_reduction(schedule, consumer) for consumer in schedule.get_consumers(block))


def _schedule_block(schedule: Schedule, block: SBlockRV) -> None:
    loops, axes = schedule.get_loops(block), schedule.get(block).iter_vars
    extents = [schedule.get(loop).extent for loop in loops]
    if len(loops) != len(axes) or not all(isinstance(e, tirx.IntImm) and e.value for e in extents):
        return
    spatial = [loop for loop, a in zip(loops, axes, strict=True) if a.iter_type == a.DataPar]
    summed = [loop for loop, a in zip(loops, axes, strict=True) if a.iter_type == a.CommReduce]
    if not spatial or len(spatial) + len(summed) != len(loops):
        return
    outer = _tile(schedule, block, spatial, summed) if summed else _vectorize(schedule, spatial)
    if math.prod(extent.value for extent in extents) >= _PARALLEL_STEPS:
        schedule.parallel(outer)
    if summed:
        schedule.decompose_reduction(block, summed[0])


def _vectorize(schedule: Schedule, spatial: list[LoopRV]) -> LoopRV:
    """Returns the outer loop."""
    across, columns = _split(schedule, spatial[-1], _TILE_COLUMNS)
    schedule.vectorize(columns)
    return schedule.fuse(*spatial[:-1] or [across])


def _tile(
    schedule: Schedule, block: SBlockRV, spatial: list[LoopRV], summed: list[LoopRV]
) -> LoopRV:
    """Sums a tile of the result in registers. Returns the loop over the tiles."""
    outer, tile = list(spatial), []
    if len(spatial) > 1:
        # The channels of an NCHW convolution, or the rows of a product.
        index = min(1, len(spatial) - 2)
        outer[index], rows = _split(schedule, spatial[index], _TILE_ROWS)
        tile.append(rows)
    outer[-1], columns = _split(schedule, spatial[-1], _TILE_COLUMNS)
    schedule.reorder(*outer, *summed, *tile, columns)
    tiles = schedule.fuse(*outer)
    store = schedule.cache_write(block, 0, "global")
    schedule.reverse_compute_at(store, tiles, preserve_unit_loops=True)
    schedule.vectorize(schedule.get_loops(store)[-1])
    schedule.vectorize(columns)
    for rows in tile:
        schedule.unroll(rows)
    return tiles


def _split(schedule: Schedule, loop: LoopRV, most: int) -> list[LoopRV]:
    """By a divisor, so that no iteration needs a guard. Vectors like powers of two."""
    extent = schedule.get(loop).extent.value
    divisors = [size for size in range(1, most + 1) if extent % size == 0]
    factor = max(divisors, key=lambda size: (size % 8 == 0, size))
    return list(schedule.split(loop, [None, factor]))
