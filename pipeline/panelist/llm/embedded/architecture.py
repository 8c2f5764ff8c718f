"""The shape of a Llama-style decoder, read from a checkpoint's config.json."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from panelist.errors import InputError

FAMILIES = ("llama", "mistral", "qwen2", "qwen3")
_INSTEAD = "Serve it with llama.cpp, vLLM or Ollama, and give the study its `base_url`."


@dataclass(frozen=True, slots=True)
class Architecture:
    """`frequencies` and `amplitude` are those of the rotary position embedding, after scaling."""

    layers: int
    heads: int
    kv_heads: int
    head_size: int
    norm_epsilon: float
    context: int
    tied: bool
    frequencies: NDArray[np.float64]
    amplitude: float

    @classmethod
    def read(cls, config: dict[str, Any]) -> Self:
        try:
            return cls._read(config)
        except KeyError as key:
            raise InputError(f"its config.json lacks {key}.") from None

    @classmethod
    def _read(cls, config: dict[str, Any]) -> Self:
        family = config.get("model_type")
        if family not in FAMILIES:
            raise InputError(
                f"its family is '{family}', and the embedded backend runs {', '.join(FAMILIES)}.",
                _INSTEAD,
            )
        if config.get("quantization_config"):
            raise InputError("its weights are already quantised.", "Name the original model.")
        rope = {**config, **(config.get("rope_scaling") or config.get("rope_parameters") or {})}
        for key, usual in (("hidden_act", "silu"), ("partial_rotary_factor", 1)):
            if rope.get(key) not in (None, usual):
                raise InputError(f"its `{key}` is {rope[key]}, which is not supported.", _INSTEAD)
        heads = config["num_attention_heads"]
        head_size = config.get("head_dim") or config["hidden_size"] // heads
        context = config["max_position_embeddings"]
        frequencies, amplitude = _rotary(rope, head_size)
        # Within its window, sliding attention is ordinary attention.
        if config.get("sliding_window") and config.get("use_sliding_window", family == "mistral"):
            context = min(context, config["sliding_window"])
        return cls(
            layers=config["num_hidden_layers"],
            heads=heads,
            kv_heads=config.get("num_key_value_heads") or heads,
            head_size=head_size,
            norm_epsilon=config.get("rms_norm_eps", 1e-6),
            context=context,
            tied=config.get("tie_word_embeddings", False),
            frequencies=frequencies,
            amplitude=amplitude,
        )


def _rotary(rope: dict[str, Any], size: int) -> tuple[NDArray[np.float64], float]:
    """Su et al. (2021), with Llama 3's scaling or YaRN (Peng et al., 2023)."""
    base = float(rope.get("rope_theta", 10_000))
    plain = base ** (-np.arange(0, size, 2) / size)
    kind = rope.get("rope_type") or rope.get("type") or "default"
    # Dynamic scaling begins beyond max_position_embeddings, where prompts are rejected.
    if kind in ("default", "dynamic"):
        return plain, 1.0
    trained = rope.get("original_max_position_embeddings") or rope["max_position_embeddings"]
    amplitude = 1.0
    if kind == "linear":
        kept = np.zeros_like(plain)
    elif kind == "llama3":
        low, high = rope["low_freq_factor"], rope["high_freq_factor"]
        kept = np.clip((trained * plain / math.tau - low) / (high - low), 0, 1)
    elif kind == "yarn" and not rope.get("mscale") and rope.get("truncate", True):
        fast, slow = (
            size * math.log(trained / (turns * math.tau)) / (2 * math.log(base))
            for turns in (rope.get("beta_fast") or 32, rope.get("beta_slow") or 1)
        )
        low, high = max(math.floor(fast), 0), min(math.ceil(slow), size - 1)
        kept = 1 - np.clip((np.arange(size // 2) - low) / max(high - low, 1e-3), 0, 1)
        amplitude = rope.get("attention_factor") or 1 + 0.1 * math.log(max(rope["factor"], 1))
    else:
        raise InputError(f"its position scaling, '{kind}', is not supported.", _INSTEAD)
    return plain * (kept + (1 - kept) / rope["factor"]), amplitude
