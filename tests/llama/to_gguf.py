"""Downloads SmolLM2-135M-Instruct, and writes it as the GGUF file that llama.cpp reads.

Usage: to_gguf.py FILE
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from gguf import MODEL_ARCH, GGUFWriter, TokenType, get_tensor_name_map
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"

Weights = NDArray[np.float32]


def fetch(name: str) -> bytes:
    """One file of the model."""
    return Path(hf_hub_download(REPOSITORY, name)).read_bytes()


def tensors(safetensors: bytes) -> Iterator[tuple[str, Weights]]:
    """Each tensor with its name. A bfloat16 is the upper half of a float32."""
    start = 8 + int.from_bytes(safetensors[:8], "little")
    index = json.loads(safetensors[8:start])
    index.pop("__metadata__", None)
    for name, entry in index.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"{name} is {entry['dtype']}, and only BF16 is read")
        first, end = entry["data_offsets"]
        halves = np.frombuffer(safetensors[start + first : start + end], dtype="<u2")
        whole = np.left_shift(halves.astype(np.uint32), 16).view(np.float32)
        yield name, whole.reshape(entry["shape"])


def paired(rows: Weights, head_size: int) -> Weights:
    """Transformers rotates row i of a head with row i + half; llama.cpp, with the next."""
    row = np.arange(len(rows))
    within = row % head_size
    return rows[row - within + within // 2 + within % 2 * (head_size // 2)]


def describe_shape(out: GGUFWriter, config: dict[str, Any]) -> None:
    """The sizes of the network."""
    for add, key in [
        (out.add_context_length, "max_position_embeddings"),
        (out.add_embedding_length, "hidden_size"),
        (out.add_feed_forward_length, "intermediate_size"),
        (out.add_block_count, "num_hidden_layers"),
        (out.add_head_count, "num_attention_heads"),
        (out.add_head_count_kv, "num_key_value_heads"),
        (out.add_rope_freq_base, "rope_theta"),
        (out.add_layer_norm_rms_eps, "rms_norm_eps"),
        (out.add_bos_token_id, "bos_token_id"),
        (out.add_eos_token_id, "eos_token_id"),
    ]:
        add(config[key])


def describe_tokens(out: GGUFWriter, tokenizer: dict[str, Any]) -> None:
    """The vocabulary, which is byte-level BPE as in GPT-2."""
    by_id = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    kinds = [TokenType.NORMAL] * len(by_id)
    for added in tokenizer["added_tokens"]:
        kinds[added["id"]] = TokenType.CONTROL
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_add_bos_token(False)
    out.add_token_list([by_id[number] for number in range(len(by_id))])
    out.add_token_types(kinds)
    out.add_token_merges(tokenizer["model"]["merges"])


def convert(target: Path) -> None:
    """Writes the file, which appears only once it is whole."""
    config = json.loads(fetch("config.json"))
    partial = target.with_suffix(".partial")
    out = GGUFWriter(partial, "llama")
    describe_shape(out, config)
    describe_tokens(out, json.loads(fetch("tokenizer.json")))

    names = get_tensor_name_map(MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for source, weights in tensors(fetch("model.safetensors")):
        name = names[source.removesuffix(".weight")]
        if name.endswith((".attn_q", ".attn_k")):
            weights = paired(weights, head_size)
        is_norm = weights.ndim == 1
        out.add_tensor(f"{name}.weight", weights if is_norm else weights.astype("<f2"))

    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    partial.rename(target)


if __name__ == "__main__":
    convert(Path(sys.argv[1]))
