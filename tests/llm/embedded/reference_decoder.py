"""Small random checkpoints, and a plain float64 forward pass that shares no code with Panelist."""

import json
import math
import shutil

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file


def write_checkpoint(folder, tokenizer_folder, *, shards=1, biases=(), **changes):
    """Returns the config and the weights. The tokenizer is a real model's."""
    config = {
        "model_type": "llama",
        "hidden_size": 48,
        "intermediate_size": 80,
        "num_hidden_layers": 2,
        "num_attention_heads": 6,
        "num_key_value_heads": 2,
        "max_position_embeddings": 1024,
        "rms_norm_eps": 1e-5,
        "vocab_size": 49152,
        "tie_word_embeddings": False,
    } | changes
    rng = np.random.default_rng(0)
    width, inner = config["hidden_size"], config["intermediate_size"]
    size = config.get("head_dim", width // config["num_attention_heads"])
    queries, keys = (size * config[f"num_{kind}_heads"] for kind in ("attention", "key_value"))
    shapes = {"model.embed_tokens": (config["vocab_size"], width), "model.norm": (width,)}
    if not config["tie_word_embeddings"]:
        shapes["lm_head"] = (config["vocab_size"], width)
    parts = {
        "input_layernorm": (width,),
        "post_attention_layernorm": (width,),
        "self_attn.q_proj": (queries, width),
        "self_attn.k_proj": (keys, width),
        "self_attn.v_proj": (keys, width),
        "self_attn.o_proj": (width, queries),
        "mlp.gate_proj": (inner, width),
        "mlp.up_proj": (inner, width),
        "mlp.down_proj": (width, inner),
    }
    if config["model_type"] == "qwen3":
        parts |= {"self_attn.q_norm": (size,), "self_attn.k_norm": (size,)}
    for layer in range(config["num_hidden_layers"]):
        shapes |= {f"model.layers.{layer}.{name}": shape for name, shape in parts.items()}
    weights = {}
    for name, shape in shapes.items():
        values = rng.normal(0, 0.2, shape) + (len(shape) == 1)
        weights[f"{name}.weight"] = values.astype(ml_dtypes.bfloat16)
        if name.endswith(tuple(biases)):
            weights[f"{name}.bias"] = rng.normal(0, 0.5, shape[0]).astype(ml_dtypes.bfloat16)
    folder.mkdir()
    files = (
        [f"model-{n}.safetensors" for n in range(shards)] if shards > 1 else ["model.safetensors"]
    )
    homes = {name: files[n % shards] for n, name in enumerate(weights)}
    for file in files:
        save_file({name: weights[name] for name in weights if homes[name] == file}, folder / file)
    if shards > 1:
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    (folder / "config.json").write_text(json.dumps(config))
    for file in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(tokenizer_folder / file, folder / file)
    return config, weights


def logits(config, weights, tokens):
    """The logits after the last token."""

    def weight(name):
        return weights[name].astype(np.float64)

    def norm(x, name):
        spread = np.sqrt((x**2).mean(-1, keepdims=True) + config["rms_norm_eps"])
        return x / spread * weight(f"{name}.weight")

    def linear(x, name):
        bias = weight(f"{name}.bias") if f"{name}.bias" in weights else 0
        return x @ weight(f"{name}.weight").T + bias

    heads, count = config["num_attention_heads"], len(tokens)
    size = config.get("head_dim", config["hidden_size"] // heads)
    frequencies, amplitude = _rotary(config, size)
    turns = amplitude * np.exp(1j * np.outer(range(count), frequencies))[:, None]
    x = weights["model.embed_tokens.weight"][list(tokens)].astype(np.float64)
    for layer in range(config["num_hidden_layers"]):
        at = f"model.layers.{layer}"
        y, parts = norm(x, f"{at}.input_layernorm"), []
        for part in "qkv":
            z = linear(y, f"{at}.self_attn.{part}_proj").reshape(count, -1, size)
            if part != "v":
                if config["model_type"] == "qwen3":
                    z = norm(z, f"{at}.self_attn.{part}_norm")
                z = (z[..., : size // 2] + 1j * z[..., size // 2 :]) * turns
                z = np.concatenate([z.real, z.imag], -1)
            parts.append(z.repeat(heads // z.shape[1], axis=1).swapaxes(0, 1))
        q, k, v = parts
        scores = np.where(np.tri(count), q @ k.swapaxes(1, 2) / math.sqrt(size), -np.inf)
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = (shares / shares.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(count, -1)
        x = x + linear(mixed, f"{at}.self_attn.o_proj")
        y = norm(x, f"{at}.post_attention_layernorm")
        gate = linear(y, f"{at}.mlp.gate_proj")
        gate = gate * (1 + np.tanh(gate / 2)) / 2
        x = x + linear(gate * linear(y, f"{at}.mlp.up_proj"), f"{at}.mlp.down_proj")
    head = "model.embed_tokens" if config["tie_word_embeddings"] else "lm_head"
    return linear(norm(x[-1], "model.norm"), head)


def _rotary(config, size):
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    base, factor = rope.get("rope_theta", config.get("rope_theta", 1e4)), rope.get("factor", 1)
    kind, trained = rope.get("rope_type"), rope.get("original_max_position_embeddings")
    found = []
    for pair in range(size // 2):
        frequency = base ** (-2 * pair / size)
        wavelength = 2 * math.pi / frequency
        if kind == "linear":
            frequency /= factor
        elif kind == "llama3":
            low, high = rope["low_freq_factor"], rope["high_freq_factor"]
            if wavelength > trained / low:
                frequency /= factor
            elif wavelength >= trained / high:
                smooth = (trained / wavelength - low) / (high - low)
                frequency = (1 - smooth) * frequency / factor + smooth * frequency
        elif kind == "yarn":
            fast, slow = (size / 2 * math.log(trained / 2 / math.pi / n, base) for n in (32, 1))
            ramp = np.interp(pair, [max(math.floor(fast), 0), math.ceil(slow)], [0, 1])
            frequency = ramp * frequency / factor + (1 - ramp) * frequency
        found.append(frequency)
    return found, 1 + 0.1 * math.log(factor) if kind == "yarn" else 1
