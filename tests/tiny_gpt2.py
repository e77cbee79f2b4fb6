"""A GPT-2 with random weights, in the hub's format. Its tokens are bytes and the toy's words."""

import json

import numpy as np
from safetensors.numpy import save_file

from tests import toy

SIZE, POSITIONS = 32, 96
_EOS = "<|endoftext|>"


def _tokenizer():
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    tokens, merges = [chr(code) for code in [*printable, *range(256, 324)]], []
    # "follows" is left to be spelled in parts.
    for word in sorted({word for line in toy.SENTENCES for word in line.split()} - {"follows"}):
        for stop in range(1, len(word) + 1):
            if (token := f"Ġ{word[:stop]}") not in tokens:
                tokens, merges = [*tokens, token], [*merges, [token[:-1], token[-1]]]
    bytewise = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return len(tokens) + 1, {
        "version": "1.0",
        "added_tokens": [{"id": len(tokens), "content": _EOS, "special": True, **flags}],
        "pre_tokenizer": bytewise,
        "decoder": bytewise,
        "model": {
            "type": "BPE",
            "vocab": {token: index for index, token in enumerate([*tokens, _EOS])},
            "merges": merges,
        },
    }


def write(folder, seed=0):
    folder.mkdir()
    (words, tokenizer), random = _tokenizer(), np.random.default_rng(seed)
    maps = {"attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
    weights = {"wte.weight": random.normal(0, 1, (words, SIZE))}
    weights["wpe.weight"] = random.normal(0, 0.3, (POSITIONS, SIZE))
    for name in ("ln_f", *(f"h.{block}.ln_{i}" for block in (0, 1) for i in (1, 2))):
        weights[f"{name}.weight"] = random.normal(1, 0.1, SIZE)
        weights[f"{name}.bias"] = random.normal(0, 0.1, SIZE)
    for block in (0, 1):
        for name, shape in maps.items():
            weights[f"h.{block}.{name}.weight"] = random.normal(0, 0.2, SIZE * np.array(shape))
            weights[f"h.{block}.{name}.bias"] = random.normal(0, 0.1, SIZE * shape[1])
    config = {
        "model_type": "gpt2", "vocab_size": words, "n_layer": 2, "n_head": 2, "n_embd": SIZE,
        "n_positions": POSITIONS, "resid_pdrop": 0.1, "bos_token_id": words - 1,
    }  # fmt: skip
    save_file({name: np.float32(x) for name, x in weights.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder
