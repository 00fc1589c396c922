"""Round weights to llama.cpp's Q4_K, which the `gguf` package can read but not write.

A block is eight groups of 32 weights. A weight is `step * level - offset`, with a 4-bit level. Each group has
a step and an offset of 6 bits, which are multiples of two 16-bit floats that the block shares.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]

GROUPS, GROUP_SIZE = 8, 32
TOP_LEVEL, TOP_MULTIPLE = 15, 63
# So few blocks stay in the processor's cache from one pass to the next.
BLOCKS_AT_ONCE = 512


def to_q4_k(values: Floats) -> Bytes:
    """The length of a row must be a multiple of 256."""
    blocks = values.reshape(-1, GROUPS, GROUP_SIZE)
    parts = [_pack(blocks[at : at + BLOCKS_AT_ONCE]) for at in range(0, len(blocks), BLOCKS_AT_ONCE)]
    return np.concatenate(parts).reshape(*values.shape[:-1], -1)


def _pack(blocks: Floats) -> Bytes:
    # With the weights of a group along the first axis, numpy sums and compares whole rows at a time.
    weights = np.ascontiguousarray(blocks.transpose(2, 0, 1))
    step, offset = _fit_groups(weights)
    step_unit, steps = _as_multiples(step)
    offset_unit, offsets = _as_multiples(offset)
    step, offset = steps.astype(np.float32) * step_unit, offsets.astype(np.float32) * offset_unit
    levels = _levels(weights, step, offset)
    groups = levels.astype(np.uint8).transpose(1, 2, 0)
    fields = [
        step_unit.view(np.uint8),
        offset_unit.view(np.uint8),
        # The first four groups' multiples have a byte each, whose spare bits hold the top of the last four's.
        steps[:, :4] | steps[:, 4:] >> 4 << 6,
        offsets[:, :4] | offsets[:, 4:] >> 4 << 6,
        steps[:, 4:] & 15 | offsets[:, 4:] << 4,
        (groups[:, 0::2] | groups[:, 1::2] << 4).reshape(len(blocks), -1),
    ]
    return np.concatenate(fields, axis=1)


def _fit_groups(weights: Floats) -> tuple[Floats, Floats]:
    """Each group's step and offset: those that span it, then the least-squares line through its levels."""
    offset = np.maximum(-weights.min(axis=0), 0)
    levels = _levels(weights, (weights.max(axis=0) + offset) / TOP_LEVEL, offset)
    middle = levels.mean(axis=0)
    levels -= middle
    step = (levels * weights).sum(axis=0) * _inverse((levels * levels).sum(axis=0))
    offset = step * middle - weights.mean(axis=0)
    # The format has no negative offset, so a group that would need one is spanned from zero.
    return np.where(offset < 0, weights.max(axis=0) / TOP_LEVEL, step), np.maximum(offset, 0)


def _as_multiples(values: Floats) -> tuple[NDArray[np.float16], Bytes]:
    unit = (values.max(axis=1, keepdims=True) / TOP_MULTIPLE).astype(np.float16)
    multiples = np.rint(values * _inverse(unit.astype(np.float32))).clip(0, TOP_MULTIPLE)
    return unit, multiples.astype(np.uint8)


def _levels(weights: Floats, step: Floats, offset: Floats) -> Floats:
    levels: Floats = np.rint((weights + offset) * _inverse(step)).clip(0, TOP_LEVEL)
    return levels


def _inverse(values: Floats) -> Floats:
    inverse: Floats = np.divide(1, values, out=np.zeros_like(values), where=values > 1e-30)
    return inverse
