"""What willdo rounds to 4 bits is read back by the `gguf` package."""

import gguf
import numpy as np
import pytest

from willdo.models.local.quantise import to_q4_k

NORMAL = np.random.default_rng(0).normal(0, 0.02, (600, 512)).astype(np.float32)


def read_back(values):
    return gguf.dequantize(to_q4_k(values), gguf.GGMLQuantizationType.Q4_K)


def test_weights_lose_less_than_in_the_simpler_format_of_the_same_size():
    simpler = gguf.GGMLQuantizationType.Q4_0
    lost_there = np.linalg.norm(gguf.dequantize(gguf.quantize(NORMAL, simpler), simpler) - NORMAL)
    assert np.linalg.norm(read_back(NORMAL) - NORMAL) < 0.95 * lost_there


@pytest.mark.parametrize(
    "values",
    [0 * NORMAL, 0 * NORMAL + 3, 0 * NORMAL - 3, NORMAL + 1, NORMAL - 1, NORMAL * 1e4, NORMAL**5 * 1e6],
    ids=["zero", "constant", "negative constant", "positive", "negative", "large", "outliers"],
)
def test_unusual_weights_stay_within_a_step(values):
    np.testing.assert_allclose(read_back(values), values, atol=np.abs(values).max() / 7)
