"""JAX programs at sizes that fill a GPU: single operations, and steps of whole models.

Each builder gives a function and its arguments. A model's step returns its new state first, and is
given that state, donated, in its next call.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

BF16 = jnp.bfloat16
NHWC = ("NHWC", "HWIO", "NHWC")

type Built = tuple[Callable[..., Any], tuple[Any, ...]]


class Program(NamedTuple):
    build: Callable[[], Built]
    tolerance: float
    has_state: bool


OPERATIONS: dict[str, Program] = {}
MODELS: dict[str, Program] = {}

random = np.random.default_rng(0)


@functools.cache
def _normals() -> np.ndarray:
    """Drawing each array anew would take longer than all the runs. The period is a prime."""
    return np.resize(np.random.default_rng(1).standard_normal(4_194_301, np.float32), 80 << 20)


def normal(*shape: int, dtype: Any = np.float32, scale: float = 1) -> np.ndarray:
    start = random.integers(1 << 22)
    x = _normals()[start : start + np.prod(shape)].reshape(shape)
    return (x if scale == 1 else x * np.float32(scale)).astype(dtype, copy=False)


def weights(*shape: int, dtype: Any = np.float32) -> np.ndarray:
    return normal(*shape, dtype=dtype, scale=np.prod(shape[:-1]) ** -0.5)


def indices(limit: int, *shape: int) -> np.ndarray:
    return random.integers(0, limit, shape, np.int32)


def operation(name: str, function: Callable[..., Any], *makers: Callable[[], Any]) -> None:
    OPERATIONS[name] = Program(lambda: (function, tuple(x() for x in makers)), 2e-2, False)


def model(
    tolerance: float = 2e-2, has_state: bool = True
) -> Callable[[Callable[[], Built]], Callable[[], Built]]:
    def register(build: Callable[[], Built]) -> Callable[[], Built]:
        MODELS[build.__name__] = Program(build, tolerance, has_state)
        return build

    return register


def f32(*shape: int) -> Callable[[], np.ndarray]:
    return functools.partial(normal, *shape)


def bf16(*shape: int) -> Callable[[], np.ndarray]:
    return functools.partial(normal, *shape, dtype=BF16)


def below(limit: int, *shape: int) -> Callable[[], np.ndarray]:
    return functools.partial(indices, limit, *shape)


def with_gradient(function: Callable[..., Any]) -> Callable[..., Any]:
    def both(*arguments: Any) -> Any:
        y, pull_back = jax.vjp(function, *arguments)
        return pull_back(jnp.tanh(y + 1))

    return both


def layer_norm(x: Any, gain: Any) -> Any:
    y = x.astype(np.float32)
    y = (y - y.mean(-1, keepdims=True)) * lax.rsqrt(y.var(-1, keepdims=True) + 1e-5)
    return (y * gain).astype(x.dtype)


def batch_norm(x: Any) -> Any:
    y = x.astype(np.float32)
    mean = y.mean((0, 1, 2))
    return ((y - mean) * lax.rsqrt((y * y).mean((0, 1, 2)) - mean**2 + 1e-5)).astype(x.dtype)


def cross_entropy(logits: Any, labels: Any) -> Any:
    logs = jax.nn.log_softmax(logits.astype(np.float32))
    return -jnp.take_along_axis(logs, labels[..., None], -1).mean()


def convolve(x: Any, w: Any, stride: int = 1) -> Any:
    groups = x.shape[-1] // w.shape[2]
    return lax.conv_general_dilated(
        x, w, (stride, stride), "SAME", dimension_numbers=NHWC, feature_group_count=groups
    )


def max_pool(x: Any) -> Any:
    return lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")


def laplacian(x: Any) -> Any:
    return sum(jnp.roll(x, shift, axis) for shift in (1, -1) for axis in (0, 1)) - 4 * x


def dropout(x: Any) -> Any:
    return jnp.where(jax.random.bernoulli(jax.random.key(0), 0.9, x.shape), x / 0.9, 0)


def attend(q: Any, k: Any, v: Any) -> Any:
    return jax.nn.dot_product_attention(q, k, v, is_causal=True)


SQUARE = f32(8192, 8192)
IMAGES = bf16(64, 56, 56, 256)
HEADS = [bf16(4, 2048, 16, 64)] * 3
operation("add", jnp.add, SQUARE, SQUARE)
operation("bias_gelu", lambda x, b: jax.nn.gelu(x + b), bf16(16384, 4096), bf16(4096))
operation("transpose", jnp.transpose, SQUARE)
operation("channels_first", lambda x: x.transpose(0, 3, 1, 2), IMAGES)
operation("concatenate", lambda x, y: jnp.concatenate([x, -y], 1), *[f32(8192, 3000)] * 2)
operation("stencil", laplacian, SQUARE)
operation("sum_all", lambda x: (x * x).sum(), SQUARE)
operation("sum_rows", lambda x: x.sum(1), SQUARE)
operation("sum_columns", lambda x: x.sum(0), SQUARE)
operation("sum_short_rows", lambda x: x.sum(1), f32(1 << 22, 12))
operation("argmax", lambda x: x.argmax(1), f32(1024, 50257))
operation("softmax", jax.nn.softmax, bf16(65536, 1024))
operation("cross_entropy_grad", jax.grad(cross_entropy), bf16(2048, 32000), below(32000, 2048))
operation("layer_norm", layer_norm, bf16(16384, 4096), f32(4096))
operation("layer_norm_grad", with_gradient(layer_norm), bf16(32768, 1024), f32(1024))
operation("batch_norm_grad", with_gradient(batch_norm), IMAGES)
operation("cumsum_rows", lambda x: x.cumsum(1), SQUARE)
operation("cumsum_long", jnp.cumsum, f32(1 << 26))
operation("sort_long", jnp.sort, f32(1 << 24))
operation("argsort_rows", jnp.argsort, f32(4096, 1024))
operation("top_k", lambda x: lax.top_k(x, 40)[0], f32(256, 50257))
operation("embedding", lambda x, i: x[i], f32(50000, 1024), below(50000, 32768))
operation(
    "segment_sum",
    lambda x, i: jax.ops.segment_sum(x, i, 100_000),
    f32(1 << 19, 128),
    below(100_000, 1 << 19),
)
operation("histogram", lambda i: jnp.bincount(i, length=1000), below(1000, 1 << 24))
operation("random_normal", lambda x: x + jax.random.normal(jax.random.key(0), x.shape), SQUARE)
operation("dropout", dropout, bf16(16384, 4096))
operation("max_pool_grad", with_gradient(max_pool), f32(64, 112, 112, 64))
operation("convolution_grad", with_gradient(convolve), IMAGES, bf16(3, 3, 256, 256))
operation("depthwise_grad", with_gradient(convolve), IMAGES, bf16(3, 3, 1, 256))
operation("matmul_bf16", jnp.matmul, *[bf16(8192, 8192)] * 2)
operation("matmul_f32", jnp.matmul, *[f32(4096, 4096)] * 2)
operation("vector_matrix", jnp.matmul, bf16(1, 4096), bf16(4096, 16384))
operation("matrix_vector", jnp.matmul, SQUARE, f32(8192))
operation("small_matmuls", jnp.matmul, *[f32(1 << 20, 4, 4)] * 2)
operation("attention", attend, *HEADS)
operation("attention_grad", with_gradient(attend), *HEADS)
operation("fft", lambda x: jnp.abs(jnp.fft.rfft2(x)), f32(16, 1024, 1024))
operation("solve", lambda a: jnp.linalg.solve(a + 200 * jnp.eye(4096), a[0]), f32(4096, 4096))
operation("small_inverses", lambda a: jnp.linalg.inv(a + 9 * jnp.eye(8)), f32(16384, 8, 8))


def adam_training(loss: Callable[..., Any], params: Any, *batch: Any) -> Built:
    def step(state: Any, *batch: Any) -> Any:
        params, means, squares = state
        value, gradient = jax.value_and_grad(loss)(params, *batch)
        means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, gradient)
        squares = jax.tree.map(lambda s, g: 0.99 * s + 0.01 * g * g, squares, gradient)
        params = jax.tree.map(
            lambda p, m, s: p - 1e-4 * m / (jnp.sqrt(s) + 1e-8), params, means, squares
        )
        return (params, means, squares), (value, sum(s.sum() for s in jax.tree.leaves(squares)))

    zeros = jax.tree.map(np.zeros_like, params)
    return step, ((params, zeros, zeros), *batch)


@model()
def gpt_train() -> Built:
    """Six layers of GPT-2 medium in mixed precision, on 8,192 tokens."""
    width, words = 1024, 32000
    shapes = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
    gains = np.ones((2, width), np.float32)
    layers = [([weights(*shape) for shape in shapes], gains) for _ in range(6)]

    def loss(params: Any, tokens: Any) -> Any:
        table, layers = jax.tree.map(lambda p: p.astype(BF16), params)
        x = table[tokens]
        for w, gains in layers:
            q, k, v = jnp.split((layer_norm(x, gains[0]) @ w[0]).reshape(8, 1024, 48, 64), 3, 2)
            x += attend(q, k, v).reshape(x.shape) @ w[1]
            x += jax.nn.gelu(layer_norm(x, gains[1]) @ w[2]) @ w[3]
        return cross_entropy(layer_norm(x, 1) @ table.T, jnp.roll(tokens, -1, 1))

    return adam_training(loss, (normal(words, width, scale=0.02), layers), indices(words, 8, 1024))


@model(tolerance=0.1)
def resnet_train() -> Built:
    """ResNet-18 in mixed precision, on 128 images."""
    blocks = [
        [weights(3, 3, before, width), weights(3, 3, width, width)]
        + ([weights(1, 1, before, width)] if before != width else [])
        for stage in (64, 128, 256, 512)
        for before, width in ((max(stage // 2, 64), stage), (stage, stage))
    ]

    def loss(params: Any, images: Any, labels: Any) -> Any:
        stem, blocks, head = jax.tree.map(lambda p: p.astype(BF16), params)
        x = max_pool(jax.nn.relu(batch_norm(convolve(images, stem, 2))))
        for first, second, *shortcut in blocks:
            y = jax.nn.relu(batch_norm(convolve(x, first, 1 + len(shortcut))))
            x = batch_norm(convolve(x, shortcut[0], 2)) if shortcut else x
            x = jax.nn.relu(x + batch_norm(convolve(y, second)))
        return cross_entropy(x.mean((1, 2)) @ head, labels)

    params = weights(7, 7, 3, 64), blocks, weights(512, 1000)
    return adam_training(loss, params, normal(128, 224, 224, 3, dtype=BF16), indices(1000, 128))


@model()
def lstm_train() -> Built:
    def loss(w: Any, inputs: Any) -> Any:
        def cell(state: Any, x: Any) -> Any:
            h, c = state
            i, f, g, o = jnp.split(jnp.concatenate([x, h], 1) @ w, 4, 1)
            c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        return ((lax.scan(cell, (inputs[0],) * 2, inputs)[1] - inputs) ** 2).mean()

    return adam_training(loss, weights(1024, 2048), normal(128, 64, 512))


@model()
def mlp_train() -> Built:
    """So small that the calls and launches are most of it."""

    def loss(layers: Any, x: Any, labels: Any) -> Any:
        for w in layers[:-1]:
            x = jax.nn.relu(x @ w)
        return cross_entropy(x @ layers[-1], labels)

    layers = [weights(784, 512), weights(512, 512), weights(512, 10)]
    return adam_training(loss, layers, normal(128, 784), indices(10, 128))


@model(tolerance=0.1)
def llm_decode() -> Built:
    """One token through eight layers of Llama 3.2 1B, with a cache of 1,024."""
    width, hidden, length = 2048, 8192, 1024
    shapes = [(width, n) for n in (width, 512, 512, width, hidden, hidden)] + [(hidden, width)]
    layers = [[weights(*shape, dtype=BF16) for shape in shapes] for _ in range(8)]
    caches = [[normal(1, length, 8, 64, dtype=BF16) for _ in "kv"] for _ in layers]

    def step(caches: Any, layers: Any, x: Any, position: Any) -> Any:
        updated = []
        for w, cache in zip(layers, caches, strict=True):
            q, *new = ((layer_norm(x, 1) @ m).reshape(1, 1, -1, 64) for m in w[:3])
            k, v = (old.at[:, position].set(y[:, 0]) for old, y in zip(cache, new, strict=True))
            seen = jax.nn.dot_product_attention(q, k, v, mask=jnp.arange(length) <= position)
            x += seen.reshape(x.shape) @ w[3]
            x += (jax.nn.silu(layer_norm(x, 1) @ w[4]) * (layer_norm(x, 1) @ w[5])) @ w[6]
            updated.append([k, v])
        return updated, x

    return step, (caches, layers, normal(1, width, dtype=BF16), np.int32(900))


@model()
def nbody() -> Built:
    def step(state: Any) -> Any:
        places, speeds = state
        apart = places - places[:, None]
        pull = (apart * ((apart**2).sum(-1, keepdims=True) + 0.01) ** -1.5).mean(1)
        return (places + 1e-3 * speeds, speeds + 1e-3 * pull), pull

    return step, ((normal(16384, 3), normal(16384, 3)),)


@model(has_state=False)
def conjugate_gradients() -> Built:
    def solve(b: Any) -> Any:
        return jax.scipy.sparse.linalg.cg(lambda x: x / 64 - laplacian(x), b, maxiter=100)[0]

    return solve, (normal(1024, 1024),)
