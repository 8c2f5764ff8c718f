"""Write a Llama-style decoder's safetensors as an ONNX graph, one tensor in memory at a time.

The graph takes a batch of rows that continue one shared prefix. A new token attends to three
stores of keys and values: the prefix's, held once for the whole batch; the new tokens'; and the
row's own earlier tokens'. The last is padded at its end only, so that a row's arithmetic is the
same in any batch. The graph returns only the new keys and values, and so copies no cache.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from safetensors import SafetensorError, safe_open
from scipy.linalg import hadamard

from panelist.errors import InputError
from panelist.llm.embedded.architecture import Architecture

_BLOCK = 64
_EMBEDDING = "model.embed_tokens.weight"
_PAGE = 4096


def convert(shards: Sequence[Path], shape: Architecture, precision: str, out: Path) -> None:
    """Write model.onnx, weights.bin and embedding.npy into `out`."""
    weights = _Weights(shards)
    embedding = weights.take(_EMBEDDING)
    np.save(out / "embedding.npy", embedding.astype(np.float16 if precision == "int8" else "f4"))
    del embedding
    with (out / "weights.bin").open("wb") as file:
        graph = _Graph(weights, shape, precision, file)
        graph.decoder()
    if unused := weights.unused():
        raise InputError(f"it has weights that its family does not use, such as {unused[0]}.")
    (out / "model.onnx").write_bytes(graph.serialised())


class _Weights:
    def __init__(self, shards: Sequence[Path]) -> None:
        self._homes: dict[str, Path] = {}
        for path in shards:
            try:
                self._homes |= dict.fromkeys(safe_open(path, "np").keys(), path)
            except SafetensorError as error:
                raise InputError(f"its {path.name} is damaged: {error}.") from None
        self._taken = {"lm_head.weight"}

    def __contains__(self, name: str) -> bool:
        return name in self._homes

    def take(self, name: str) -> NDArray[np.float32]:
        if name not in self:
            raise InputError(f"its weights lack {name}.")
        self._taken.add(name)
        with safe_open(self._homes[name], "np") as file:
            return file.get_tensor(name).astype(np.float32)

    def unused(self) -> list[str]:
        return sorted(name for name in self._homes.keys() - self._taken if "inv_freq" not in name)


class _Graph:
    def __init__(
        self, weights: _Weights, shape: Architecture, precision: str, file: BinaryIO
    ) -> None:
        self.weights, self.shape, self.precision, self.file = weights, shape, precision, file
        self.nodes: list[NodeProto] = []
        self.tensors: list[TensorProto] = []
        self.inputs: dict[str, int] = {}
        self.outputs: list[str] = []
        self.in_bytes: dict[str, tuple[str, str]] = {}

    def decoder(self) -> None:
        state = self.input("embedded")
        for layer in range(self.shape.layers):
            name = f"model.layers.{layer}"
            normed = self.norm(state, f"{name}.input_layernorm")
            state = self.op("Add", state, self.attention(normed, f"{name}.self_attn", layer))
            normed = self.norm(state, f"{name}.post_attention_layernorm")
            gate = self.linear(normed, f"{name}.mlp.gate_proj")
            gate = self.op("Mul", gate, self.op("Sigmoid", gate))
            inner = self.op("Mul", gate, self.linear(normed, f"{name}.mlp.up_proj"))
            state = self.op("Add", state, self.linear(inner, f"{name}.mlp.down_proj"))
        last = self.op("Gather", state, self.constant(np.array([-1], "i8")), axis=1)
        head = "model.embed_tokens" if self.shape.tied else "lm_head"
        self.output("logits", self.reshape(self.linear(self.norm(last, "model.norm"), head), 0, -1))

    def attention(self, state: str, name: str, layer: int) -> str:
        """Queries are laid out as (row, key head, token × query head of that key head, size)."""
        kv_heads, size = self.shape.kv_heads, self.shape.head_size
        query, key, value = (self.heads(state, name, part) for part in "qkv")
        query = self.op("Transpose", self.reshape(query, 0, 0, kv_heads, -1), perm=[0, 2, 1, 3])
        query = self.reshape(query, 0, 0, -1, size)
        key, value = (self.op("Transpose", part, perm=[0, 2, 1, 3]) for part in (key, value))
        self.output(f"key{layer}", key)
        self.output(f"value{layer}", value)

        def scores(queries: str, keys: str) -> str:
            return self.op(
                "FusedMatMul", queries, keys, transB=1, alpha=size**-0.5, domain="com.microsoft"
            )

        def mix(shares: str, values: str) -> str:
            return self.op("MatMul", shares, values)

        joined = self.op(
            "Concat",
            scores(query, self.input(f"shared_key{layer}")),
            scores(query, key),
            scores(query, self.input(f"own_key{layer}")),
            axis=-1,
        )
        shares = self.op("Softmax", self.op("Add", joined, self.input("mask")), axis=-1)
        shared, new, own = parts = [f"{shares}.{part}" for part in range(3)]
        widths = self.input("widths", TensorProto.INT64)
        self.nodes.append(helper.make_node("Split", [shares, widths], parts, axis=-1))
        mixed = self.op("Add", mix(shared, self.input(f"shared_value{layer}")), mix(new, value))
        mixed = self.op("Add", mixed, mix(own, self.input(f"own_value{layer}")))
        mixed = self.reshape(mixed, 0, 0, -1, size * self.shape.heads // kv_heads)
        mixed = self.reshape(self.op("Transpose", mixed, perm=[0, 2, 1, 3]), 0, 0, -1)
        return self.linear(mixed, f"{name}.o_proj")

    def heads(self, state: str, name: str, part: str) -> str:
        """Queries, keys or values as (row, token, head, size)."""
        size = self.shape.head_size
        heads = self.reshape(self.linear(state, f"{name}.{part}_proj"), 0, 0, -1, size)
        if part == "v":
            return heads
        if f"{name}.{part}_norm.weight" in self.weights:
            heads = self.norm(heads, f"{name}.{part}_norm")
        rotated = self.op(
            "RotaryEmbedding",
            self.reshape(heads, 0, 0, -1),
            self.input("cos"),
            self.input("sin"),
            num_heads=self.shape.heads if part == "q" else self.shape.kv_heads,
        )
        return self.reshape(rotated, 0, 0, -1, size)

    def norm(self, state: str, name: str) -> str:
        scale = self.constant(self.weights.take(f"{name}.weight"))
        return self.op("RMSNormalization", state, scale, axis=-1, epsilon=self.shape.norm_epsilon)

    def linear(self, state: str, name: str) -> str:
        weight = self.weights.take(f"{name}.weight")
        if self.precision == "float32":
            product = self.op("MatMul", state, self.constant(weight.T))
        else:
            integers, scales = _quantise(weight)
            rows, row_scales = self.quantised(state, weight.shape[1])
            product = self.op(
                "MatMulInteger", rows, self.constant(integers.T), self.constant(np.array(128, "u1"))
            )
            product = self.op("Cast", product, to=TensorProto.FLOAT)
            product = self.op("Mul", self.op("Mul", product, self.constant(scales)), row_scales)
        if f"{name}.bias" not in self.weights:
            return product
        return self.op("Add", product, self.constant(self.weights.take(f"{name}.bias")))

    def quantised(self, state: str, width: int) -> tuple[str, str]:
        """Each token's rotated activations in eight bits around 128, and each token's scale."""
        if state not in self.in_bytes:
            rotation = _rotation(width)
            blocks = self.reshape(state, 0, -1, len(rotation))
            rotated = self.reshape(self.op("MatMul", blocks, self.constant(rotation)), 0, -1, width)
            peak = self.op("ReduceMax", self.op("Abs", rotated), self.constant(np.array([2], "i8")))
            peak = self.op("Max", peak, self.constant(np.array(1e-20, "f4")))
            scales = self.op("Div", peak, self.constant(np.array(127, "f4")))
            unit, zero = self.constant(np.array(1, "f4")), self.constant(np.array(128, "u1"))
            # onnxruntime 1.23, the last for older Macs, lacks the standard operator in opset 23.
            scaled = self.op("Div", rotated, scales)
            rows = self.op("QuantizeLinear", scaled, unit, zero, domain="com.microsoft")
            self.in_bytes[state] = rows, scales
        return self.in_bytes[state]

    def reshape(self, value: str, *sizes: int) -> str:
        return self.op("Reshape", value, self.constant(np.array(sizes, np.int64)))

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def input(self, name: str, kind: int = TensorProto.FLOAT) -> str:
        self.inputs[name] = kind
        return name

    def output(self, name: str, value: str) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(name)

    def constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self.tensors)}"
        if array.nbytes < _PAGE:
            self.tensors.append(numpy_helper.from_array(array, name))
            return name
        # A protobuf holds 2 GB at most, so weights lie beside it.
        self.file.write(bytes(-self.file.tell() % _PAGE))
        tensor = TensorProto(
            name=name,
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=TensorProto.EXTERNAL,
        )
        place = {"location": "weights.bin", "offset": self.file.tell(), "length": array.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self.file.write(np.ascontiguousarray(array).data)
        self.tensors.append(tensor)
        return name

    def serialised(self) -> bytes:
        graph = helper.make_graph(
            self.nodes,
            "decoder",
            [helper.make_tensor_value_info(name, kind, None) for name, kind in self.inputs.items()],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in self.outputs],
            self.tensors,
        )
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=11).SerializeToString()


def _rotation(width: int) -> NDArray[np.float32]:
    """A Hadamard rotation of blocks spreads outliers, and cancels in the product.

    Ashkboos et al. (2024), QuaRot.
    """
    size = math.gcd(width, _BLOCK)
    return (hadamard(size) / math.sqrt(size)).astype(np.float32)


def _quantise(weight: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Rotated weights as integers, with a scale for each row.

    They stay within ±64: AVX2 adds pairs of byte products in 16 bits, which more would saturate.
    """
    rotation = _rotation(weight.shape[1])
    weight = (weight.reshape(-1, len(rotation)) @ rotation).reshape(weight.shape)
    scales = np.maximum(np.abs(weight).max(axis=1), 1e-20) / np.float32(64)
    weight /= scales[:, None]
    return np.rint(weight, out=weight).astype(np.int8), scales
