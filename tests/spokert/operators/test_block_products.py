"""MatMulNBits, against the product with weights that NumPy has dequantised."""

import numpy as np
import pytest
from foreign import foreign_node
from models import CPU, assert_close, random, run

from spokert import InvalidArgumentError

OPERATOR = "com.microsoft.MatMulNBits"


def packed(codes: np.ndarray, bits: int) -> np.ndarray:
    """Each row in bytes of its own, with the first code in the lowest bits."""
    each_bit = np.unpackbits(codes[..., None].astype(np.uint8), -1, bits, bitorder="little")
    return np.packbits(each_bit.reshape(len(codes), -1), -1, bitorder="little")


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("is_reordered", [False, True])
@pytest.mark.parametrize(
    ("rows", "depth", "columns", "block"),
    [
        (0, 16, 3, 16),
        (1, 5, 1, 16),
        (3, 70, 69, 32),
        (4, 70, 9, 32),
        (9, 48, 67, 16),
        (130, 600, 150, 256),
    ],
)
def test_the_product(run_on_cpu, bits, is_reordered, rows, depth, columns, block):
    rng, blocks = np.random.default_rng(0), -(-depth // block)
    codes, zeros = (rng.integers(0, 2**bits, (columns, n)) for n in (blocks * block, blocks))
    groups = (rng.permutation(depth) if is_reordered else np.arange(depth)) // block
    a, scales, bias = random(rows, depth), random(columns, blocks) / 2**bits, random(columns)
    model, feed = foreign_node(
        OPERATOR,
        *(a, packed(codes, bits), scales, packed(zeros, bits)),
        *(groups.astype(np.int32) if is_reordered else None, bias),
        K=depth,
        N=columns,
        bits=bits,
        block_size=block,
    )
    weights = (codes[:, :depth] - zeros[:, groups]) * scales[:, groups]
    for constants in ([], list(feed)[1:]):
        assert_close(run_on_cpu(model, feed, constants), [np.float32(a @ weights.T + bias)])


@pytest.mark.parametrize("block", [16, 32, 128])
@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(("level", "step"), [(0, 2**-20), (4, 2**-14)])
def test_how_far_each_accuracy_level_may_round_a_row(run_on_cpu, block, has_zeros, level, step):
    rng, depth, blocks = np.random.default_rng(0), 250, 256 // block
    codes, zeros = rng.integers(0, 16, (21, 256)), rng.integers(0, 16, (21, blocks))
    codes[0], zeros = 15, zeros if has_zeros else np.full_like(zeros, 8)
    a, scales = np.stack([random(depth), np.full(depth, -3, np.float32)]), random(21, blocks)
    inputs = (a, packed(codes, 4), scales, packed(zeros, 4) if has_zeros else None)
    sizes = {"K": depth, "N": 21, "block_size": block, "accuracy_level": level}
    model, feed = foreign_node(OPERATOR, *inputs, **sizes)
    weights = ((codes - zeros.repeat(block, 1)) * scales.repeat(block, 1))[:, :depth]
    [y] = run_on_cpu(model, feed)
    assert (np.abs(y - a @ weights.T) <= step * np.abs(a).max() * np.abs(weights).sum(1)).all()
    a[0, 7] = np.nan
    assert np.isnan(run_on_cpu(model, feed)[0]).tolist() == [[True] * 21, [False] * 21]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({0: random(1, 31)}, r"A has shape \[1, 31\], but K is 32"),
        ({1: np.zeros(31, np.uint8)}, "B has shape .* must have 32 elements"),
        ({2: random(3)}, "scales has shape .* must have 4 elements"),
        ({3: np.zeros(1, np.uint8)}, "zero_points has shape .* must have 2 elements"),
        ({3: random(2)}, "zero_points has shape .* must have 4 elements"),
        ({4: np.zeros(31, np.int32)}, "g_idx has shape"),
        ({4: np.full(32, 2, np.int32)}, "g_idx names block 2, but there are 2"),
        ({5: random(3)}, "bias has shape"),
        ({"block_size": 24}, "block_size must be a multiple of 16"),
        ({"N": 0}, "K and N must be positive"),
        ({"K": 2**62}, "no tensor can have"),
    ],
)
def test_sizes_that_do_not_fit_are_refused(change, message):
    given = {0: random(1, 32), 1: np.zeros(32, np.uint8), 2: random(4), **change}
    sizes = {"K": 32, "N": 2, "block_size": 16, **change}
    sizes = {name: size for name, size in sizes.items() if isinstance(name, str)}
    with pytest.raises(InvalidArgumentError, match=message):
        run(*foreign_node(OPERATOR, *map(given.get, range(6)), **sizes), CPU)
