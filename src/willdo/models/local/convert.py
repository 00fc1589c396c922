"""Turn a Llama-architecture model in safetensors into a quantised GGUF, without PyTorch."""

import json
import math
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

from willdo.core.errors import InvalidInput
from willdo.models.local.architecture import Llama, read_architecture
from willdo.models.local.quantise import to_q4_k
from willdo.models.local.vocabulary import add_vocabulary, splitter_of
from willdo.models.local.weights import Weight, weights_in

Q4_K = gguf.GGMLQuantizationType.Q4_K
Q8_0 = gguf.GGMLQuantizationType.Q8_0
F16 = gguf.GGMLQuantizationType.F16
F32 = gguf.GGMLQuantizationType.F32
# The output layer suffers most from rounding, and most small models share it with the embeddings.
KEPT_AT_8_BITS = ("token_embd.weight", "output.weight")


def convert(source: Path, target: Path, bits: int) -> Generator[tuple[int, int], None, None]:
    """Write `target`, yielding bytes done and in all after each tensor. Closing early leaves nothing."""
    partial = target.with_name(target.name + ".part")
    try:
        with _reading(source):
            llama = read_architecture((source / "config.json").read_bytes())
            with closing(gguf.GGUFWriter(partial, llama.model_type)) as writer:
                yield from _write(writer, source, llama, bits)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def require_convertible(source: Path) -> None:
    """Refuse from the small files alone, before gigabytes of weights are downloaded."""
    with _reading(source):
        read_architecture((source / "config.json").read_bytes())
        splitter_of(json.loads((source / "tokenizer.json").read_bytes()))


@contextmanager
def _reading(source: Path) -> Iterator[None]:
    try:
        yield
    except InvalidInput:
        raise
    except (ValueError, KeyError, FileNotFoundError) as error:
        raise InvalidInput(
            f"The model in {source} is incomplete or damaged ({error}). Download it again, or use a GGUF."
        ) from error


def _write(writer: gguf.GGUFWriter, source: Path, llama: Llama, bits: int) -> Iterator[tuple[int, int]]:
    tensors = _named_tensors(source, llama)
    kinds = {name: _stored_as(name, weight.shape, bits) for name, weight in tensors.items()}
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_K_S if bits == 4 else gguf.LlamaFileType.MOSTLY_Q8_0)
    _add_architecture(writer, llama)
    add_vocabulary(writer, source, llama.vocab_size)
    total = sum(_declare(writer, name, weight.shape, kinds[name]) for name, weight in tensors.items())
    rope_factors = llama.rope_factors()
    if rope_factors:
        _declare(writer, "rope_freqs.weight", (len(rope_factors),), F32)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    done = 0
    for name, weight in tensors.items():
        values = _in_rotary_order(name, weight.read(), llama)
        data = to_q4_k(values) if kinds[name] is Q4_K else gguf.quantize(values, kinds[name])
        writer.write_tensor_data(data)
        done += data.nbytes
        yield done, total
    if rope_factors:
        writer.write_tensor_data(np.array(rope_factors, np.float32))


def _named_tensors(source: Path, llama: Llama) -> dict[str, Weight]:
    """The weights under llama.cpp's names for them."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, llama.num_hidden_layers)
    tensors = {}
    for weight in weights_in(source):
        if weight.name.endswith(".rotary_emb.inv_freq"):
            continue
        name = names.get_name(weight.name, try_suffixes=(".weight", ".bias"))
        if name is None:
            raise ValueError(f"{weight.name} is not part of a Llama model")
        tensors[name] = weight
    # Each layer has four attention matrices, three feed-forward ones and two norms.
    if len(tensors) < 9 * llama.num_hidden_layers + 2:
        raise ValueError("some of its model*.safetensors files are missing")
    return tensors


def _add_architecture(writer: gguf.GGUFWriter, llama: Llama) -> None:
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(llama.vocab_size)
    writer.add_block_count(llama.num_hidden_layers)
    writer.add_context_length(llama.max_position_embeddings)
    writer.add_embedding_length(llama.hidden_size)
    writer.add_feed_forward_length(llama.intermediate_size)
    writer.add_layer_norm_rms_eps(llama.rms_norm_eps)
    writer.add_head_count(llama.num_attention_heads)
    writer.add_head_count_kv(llama.key_heads)
    writer.add_key_length(llama.head_size)
    writer.add_value_length(llama.head_size)
    writer.add_rope_dimension_count(llama.head_size)
    writer.add_rope_freq_base(llama.rope.rope_theta)
    if llama.model_type == "granite":
        writer.add_attention_scale(llama.attention_multiplier)
        writer.add_embedding_scale(llama.embedding_multiplier)
        writer.add_residual_scale(llama.residual_multiplier)
        writer.add_logit_scale(llama.logits_scaling)


def _declare(
    writer: gguf.GGUFWriter, name: str, shape: tuple[int, ...], kind: gguf.GGMLQuantizationType
) -> int:
    size = math.prod(gguf.quant_shape_to_byte_shape(shape, kind))
    writer.add_tensor_info(name, shape, np.dtype(np.float32), size, raw_dtype=kind)
    return size


def _stored_as(name: str, shape: tuple[int, ...], bits: int) -> gguf.GGMLQuantizationType:
    if len(shape) == 1:
        return F32
    kind = Q4_K if bits == 4 and name not in KEPT_AT_8_BITS else Q8_0
    block, _ = gguf.GGML_QUANT_SIZES[kind]
    return F16 if shape[-1] % block else kind


def _in_rotary_order(name: str, values: NDArray[np.float32], llama: Llama) -> NDArray[np.float32]:
    """Hugging Face pairs each row of a head with the one half a head on; llama.cpp pairs neighbours."""
    if ".attn_q." not in name and ".attn_k." not in name:
        return values
    halves = values.reshape(-1, 2, llama.head_size // 2, *values.shape[1:])
    return halves.swapaxes(1, 2).reshape(values.shape)
