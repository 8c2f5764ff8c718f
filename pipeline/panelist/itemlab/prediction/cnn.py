"""A small convolutional network on a scale's similarity matrix.

It follows "Evaluating item content and scale characteristics using a pretrained neural network
model": a 3 × 3 window, 8 kernels, 2 × 2 max pooling, 20 linear dense units and one output, trained
for 30 epochs at a rate of .001. Its pooled maps are 15 × 15, so the input is 32 × 32. ReLU, Adam,
batches of 32 and Glorot's initial weights are the usual choices for what it leaves unsaid.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Tensor = NDArray[np.floating[Any]]
Weights = dict[str, Tensor]

SIDE, WINDOW, KERNELS, DENSE = 32, 3, 8, 20
EPOCHS, BATCH, RATE = 30, 32, 0.001
_POOLED = (SIDE - WINDOW + 1) // 2


def windows(matrices: Sequence[Tensor]) -> Tensor:
    """Each matrix, padded with zeros or cut to size, as 4 pool corners × 225 places × 9 cells."""
    images = np.zeros((len(matrices), SIDE, SIDE), dtype=np.float32)
    for image, matrix in zip(images, matrices, strict=True):
        image[: len(matrix), : len(matrix)] = matrix[:SIDE, :SIDE]
    views = sliding_window_view(images, (WINDOW, WINDOW), axis=(1, 2))
    pools = views.reshape(-1, _POOLED, 2, _POOLED, 2, WINDOW**2).transpose(0, 2, 4, 1, 3, 5)
    return pools.reshape(-1, 4, _POOLED**2, WINDOW**2)


def initial(rng: np.random.Generator) -> Weights:
    def glorot(rows: int, columns: int, fan_out: int) -> Tensor:
        limit = np.sqrt(6 / (rows + fan_out))
        return rng.uniform(-limit, limit, (rows, columns)).astype(np.float32)

    weights = {
        "kernels": glorot(WINDOW**2, KERNELS, WINDOW**2 * KERNELS),
        "dense": glorot(_POOLED**2 * KERNELS, DENSE, DENSE),
        "output": glorot(DENSE, 1, 1),
    }
    return weights | {f"{name}_bias": np.zeros_like(layer[0]) for name, layer in weights.items()}


def predict(weights: Weights, inputs: Tensor) -> Tensor:
    return _forward(weights, inputs)[-1][:, 0]


def gradients(weights: Weights, inputs: Tensor, target: Tensor) -> Weights:
    """Of the mean squared error, by backpropagation."""
    maps, peaks, pooled, hidden, output = _forward(weights, inputs)
    at_output = 2 * (output - target[:, None]) / len(target)
    at_hidden = at_output @ weights["output"].T
    at_peaks = ((at_hidden @ weights["dense"].T) * (pooled > 0)).reshape(peaks.shape)
    # Corners tie where their windows hold the same cells, and must not count twice.
    winners = (maps == peaks).astype(maps.dtype)
    at_maps = winners * (at_peaks / winners.sum(axis=1, keepdims=True))
    return {
        "kernels": inputs.reshape(-1, WINDOW**2).T @ at_maps.reshape(-1, KERNELS),
        "kernels_bias": at_peaks.sum(axis=0).reshape(-1, KERNELS).sum(axis=0),
        "dense": pooled.T @ at_hidden,
        "dense_bias": at_hidden.sum(axis=0),
        "output": hidden.T @ at_output,
        "output_bias": at_output.sum(axis=0),
    }


def fit(inputs: Tensor, target: Tensor, seed: int) -> Weights:
    """Adam (Kingma & Ba, 2015) with its usual decay rates."""
    rng = np.random.default_rng(seed)
    weights = initial(rng)
    first = {name: np.zeros_like(layer) for name, layer in weights.items()}
    second = {name: np.zeros_like(layer) for name, layer in weights.items()}
    target, step = target.astype(np.float32), 0
    for _ in range(EPOCHS):
        for batch in np.split(rng.permutation(len(target)), range(BATCH, len(target), BATCH)):
            step += 1
            rate = RATE * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
            for name, slope in gradients(weights, inputs[batch], target[batch]).items():
                first[name] += 0.1 * (slope - first[name])
                second[name] += 0.001 * (slope**2 - second[name])
                weights[name] -= rate * first[name] / (np.sqrt(second[name]) + 1e-7)
    return weights


def _forward(weights: Weights, inputs: Tensor) -> tuple[Tensor, ...]:
    maps = inputs @ weights["kernels"]
    # Pooling commutes with the bias and the ReLU, which then touch a quarter of the cells.
    peaks = maps.max(axis=1, keepdims=True)
    pooled = np.maximum(peaks + weights["kernels_bias"], 0).reshape(len(inputs), -1)
    hidden = pooled @ weights["dense"] + weights["dense_bias"]
    return maps, peaks, pooled, hidden, hidden @ weights["output"] + weights["output_bias"]
