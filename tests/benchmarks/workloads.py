"""JAX programs of the kinds that people compile with XLA. Each gives (function, arguments)."""

import itertools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Build = Callable[[], tuple]
WORKLOADS: dict[str, Build] = {}
_rng = np.random.default_rng(0)


def workload(build, table=WORKLOADS):
    def seeded(*options):
        _rng.bit_generator.state = np.random.default_rng(0).bit_generator.state
        return build(*options)

    table[build.__name__] = seeded
    return seeded


def normal(*shape, scale=1.0, dtype=np.float32):
    return (scale * _rng.standard_normal(shape)).astype(dtype)


def weights(*shape):
    return normal(*shape, scale=np.prod(shape[:-1]) ** -0.5)


def integers(bound, *shape):
    return _rng.integers(0, bound, shape, dtype=np.int32)


def layer_norm(x):
    x = x - x.mean(-1, keepdims=True)
    return x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5)


def cross_entropy(logits, labels):
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[..., None], -1).mean()


def conv(x, w, stride=1):
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, w, (stride, stride), "SAME", dimension_numbers=layout)


def adam_step(loss, params, *batch, rate=1e-3):
    def step(params, m, v, *batch):
        value, grads = jax.value_and_grad(loss)(params, *batch)
        m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, grads)
        v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, grads)
        params = jax.tree.map(lambda p, m, v: p - rate * m / (jnp.sqrt(v) + 1e-8), params, m, v)
        return value, params, m, v

    m = jax.tree.map(lambda p: normal(*p.shape, scale=0.01), params)
    v = jax.tree.map(lambda p: np.full_like(p, 1e-4), params)
    return step, (params, m, v, *batch)


def transformer_block(d):
    return weights(d, 3 * d), weights(d, d), weights(d, 4 * d), weights(4 * d, d)


def attend(q, k, v, mask):
    scores = jnp.einsum("...qhd,...khd->...hqk", q, k) * q.shape[-1] ** -0.5
    return jnp.einsum("...hqk,...khd->...qhd", jax.nn.softmax(jnp.where(mask, scores, -1e9)), v)


@workload
def mlp_train():
    def loss(params, x, y):
        for w, b in params[:-1]:
            x = jax.nn.relu(x @ w + b)
        return cross_entropy(x @ params[-1][0] + params[-1][1], y)

    sizes = [784, 512, 256, 10]
    params = [(weights(a, b), normal(b, scale=0.1)) for a, b in itertools.pairwise(sizes)]
    return adam_step(loss, params, normal(256, 784), integers(10, 256))


@workload
def gpt_train(rate=1e-3):
    d, heads, length, vocabulary = 128, 4, 128, 1024

    def loss(params, tokens, targets):
        embedding, position, blocks = params
        x = embedding[tokens] + position
        for qkv, out, up, down in blocks:
            q, k, v = jnp.split(
                (layer_norm(x) @ qkv).reshape(-1, length, 3 * heads, d // heads), 3, 2
            )
            x += attend(q, k, v, jnp.tri(length, dtype=bool)).reshape(x.shape) @ out
            x += jax.nn.gelu(layer_norm(x) @ up) @ down
        return cross_entropy(layer_norm(x) @ embedding.T, targets)

    blocks = [transformer_block(d) for _ in range(4)]
    params = normal(vocabulary, d, scale=0.1), normal(length, d, scale=0.1), blocks
    return adam_step(
        loss, params, integers(vocabulary, 8, length), integers(vocabulary, 8, length), rate=rate
    )


@workload
def gpt_decode():
    d, heads, length, layers = 256, 4, 64, 4

    def decode(embedding, blocks, tokens):
        def one_token(cache, step):
            t, token = step
            x = embedding[token][None]
            for i, (qkv, out, up, down) in enumerate(blocks):
                q, k, v = jnp.split((layer_norm(x) @ qkv).reshape(1, 3 * heads, -1), 3, 1)
                cache = cache.at[i, 0, t].set(k[0]).at[i, 1, t].set(v[0])
                x += (
                    attend(q, cache[i, 0], cache[i, 1], jnp.arange(length) <= t).reshape(1, d) @ out
                )
                x += jax.nn.gelu(layer_norm(x) @ up) @ down
            return cache, layer_norm(x)[0] @ embedding.T

        cache = jnp.zeros((layers, 2, length, heads, d // heads), jnp.float32)
        return lax.scan(one_token, cache, (jnp.arange(length), tokens))[1]

    blocks = [transformer_block(d) for _ in range(layers)]
    return decode, (normal(1024, d, scale=0.1), blocks, integers(1024, length))


@workload
def resnet_infer():
    def infer(stem, stages, head, x):
        x = jax.nn.relu(conv(x, stem, 2))
        x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
        for first, second, skip, scale, shift in stages:
            y = jax.nn.relu(conv(x, first, 2) * scale + shift)
            x = jax.nn.relu(conv(y, second) * scale + conv(x, skip, 2))
        return x.mean((1, 2)) @ head

    widths = [32, 64, 128, 256]
    stages = [
        (weights(3, 3, a, b), weights(3, 3, b, b), weights(1, 1, a, b), normal(b), normal(b))
        for a, b in itertools.pairwise(widths)
    ]
    return infer, (weights(7, 7, 3, 32), stages, weights(256, 1000), normal(4, 224, 224, 3))


@workload
def cnn_train():
    def loss(params, x, y):
        for w in params[:-1]:
            x = conv(x, w)
            x = (x - x.mean((0, 1, 2))) * lax.rsqrt(x.var((0, 1, 2)) + 1e-5)
            x = lax.reduce_window(
                jax.nn.silu(x), -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID"
            )
        return cross_entropy(x.reshape(len(x), -1) @ params[-1], y)

    params = [weights(3, 3, 3, 32), weights(3, 3, 32, 64), weights(8 * 8 * 64, 10)]
    return adam_step(loss, params, normal(32, 32, 32, 3), integers(10, 32))


@workload
def lstm_grad():
    def loss(w, xs):
        def cell(state, x):
            h, c = state
            i, f, g, o = jnp.split(jnp.concatenate([x, h], -1) @ w, 4, -1)
            c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        zero = jnp.zeros((16, 64), jnp.float32)
        return (lax.scan(cell, (zero, zero), xs)[1] ** 2).mean()

    return jax.value_and_grad(loss), (weights(96, 256), normal(256, 16, 32))


@workload
def attention():
    def causal(q, k, v):
        return attend(q, k, v, jnp.tri(1024, dtype=bool))

    return causal, tuple(normal(1024, 8, 64) for _ in range(3))


@workload
def norm_gelu_grad():
    def loss(x, gain, bias):
        return (jax.nn.gelu(layer_norm(x) * gain + bias) ** 2).mean()

    return jax.value_and_grad(loss, (0, 1, 2)), (normal(4096, 768), normal(768), normal(768))


@workload
def graph_network():
    def propagate(x, senders, receivers, layers):
        for w in layers:
            score = jnp.exp(jnp.tanh((x[senders] * x[receivers]).sum(-1)))
            total = jax.ops.segment_sum(score, receivers, len(x)) + 1
            messages = jax.ops.segment_sum(score[:, None] * x[senders], receivers, len(x))
            x = jax.nn.relu((messages / total[:, None]) @ w)
        return x

    edges = integers(10_000, 100_000), integers(10_000, 100_000)
    return propagate, (normal(10_000, 32), *edges, [weights(32, 32) for _ in range(3)])


@workload
def nbody():
    def simulate(position, velocity):
        def step(_, state):
            x, v = state
            delta = x[None] - x[:, None]
            v += 1e-3 * (delta * ((delta**2).sum(-1, keepdims=True) + 0.1) ** -1.5).sum(1)
            return x + 1e-3 * v, v

        return lax.fori_loop(0, 8, step, (position, velocity))

    return simulate, (normal(512, 3), normal(512, 3))


@workload
def heat_stencil():
    def step(_, u):
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        return u.at[1:-1, 1:-1].set(0.2 * (around + u[1:-1, 1:-1]))

    return lambda u: lax.fori_loop(0, 100, step, u), (normal(512, 512),)


@workload
def ode_rk4():
    def slope(y):
        return jnp.stack([y[1], -jnp.sin(y[0]) - 0.05 * y[1] + 0.1 * y[2], y[0] - y[2]])

    def step(y, _):
        h = 1e-3
        a = slope(y)
        b = slope(y + h / 2 * a)
        c = slope(y + h / 2 * b)
        y += h / 6 * (a + 2 * b + 2 * c + slope(y + h * c))
        return y, y

    return lambda y: lax.scan(step, y, length=50_000)[1], (normal(3, dtype=np.float64),)


@workload
def kalman_filter():
    def run(transition, sensor, readings):
        def step(state, z):
            x, p = state
            x, p = transition @ x, transition @ p @ transition.T + 0.01 * jnp.eye(4)
            gain = p @ sensor / (sensor @ p @ sensor + 0.1)
            x += gain * (z - sensor @ x)
            return (x, p - jnp.outer(gain, sensor @ p)), x

        return lax.scan(step, (jnp.zeros(4), jnp.eye(4)), readings)[1]

    f64 = np.float64
    return run, (
        normal(4, 4, scale=0.3, dtype=f64),
        normal(4, dtype=f64),
        normal(20_000, dtype=f64),
    )


@workload
def langevin_sampler():
    def sample(seed, x, y):
        def log_density(w):
            return -jnp.logaddexp(0, -y * (x @ w)).sum() - (w @ w) / 2

        def step(w, key):
            w += 1e-3 * jax.grad(log_density)(w) + 0.04 * jax.random.normal(key, w.shape, w.dtype)
            return w, w

        keys = jax.random.split(jax.random.key(seed), 1000)
        return lax.scan(step, jnp.zeros(16, jnp.float32), keys)[1]

    return sample, (np.uint32(7), normal(1000, 16), np.sign(normal(1000)))


@workload
def option_monte_carlo():
    def price(seed, strikes):
        noise = jax.random.normal(jax.random.key(seed), (16_384, 128), jnp.float32)
        paths = 100 * jnp.exp(jnp.cumsum(0.02 * noise - 1e-4, axis=1))
        return jnp.maximum(paths.mean(1)[:, None] - strikes, 0).mean(0)

    return price, (np.uint32(7), np.linspace(80, 120, 16, dtype=np.float32))


@workload
def mandelbrot():
    def escape_time(c):
        def inside(state):
            return (state[0] < 64) & (jnp.abs(state[1]) < 2)

        return lax.while_loop(inside, lambda s: (s[0] + 1, s[1] * s[1] + c), (0, c))[0]

    axis = np.linspace(-1.5, 1.5, 256)
    grid = (axis[None] - 0.5 + 1j * axis[:, None]).astype(np.complex64)
    return lambda c: jax.vmap(jax.vmap(escape_time))(c).astype(jnp.float32).mean(), (grid,)


@workload
def kmeans():
    def fit(points, centres):
        def step(_, centres):
            nearest = ((points[:, None] - centres) ** 2).sum(-1).argmin(1)
            count = jnp.zeros(len(centres), jnp.float32).at[nearest].add(1)
            return jnp.zeros_like(centres).at[nearest].add(points) / jnp.maximum(count, 1)[:, None]

        return lax.fori_loop(0, 5, step, centres)

    centres = normal(32, 8, scale=10)
    return fit, (centres[integers(32, 50_000)] + normal(50_000, 8, scale=0.5), centres)


@workload
def sort_and_top_k():
    def rank(values, scores):
        return jnp.argsort(values), jnp.sort(scores, -1), lax.top_k(scores, 16)

    return rank, (normal(200_000), normal(128, 2048))


@workload
def spectral_filter():
    def smooth(images, response):
        return jnp.fft.irfft2(jnp.fft.rfft2(images) * response)

    return smooth, (normal(16, 256, 256), normal(256, 129))


@workload
def unrolled_grad():
    def energy(x, couplings):
        for i in range(60):
            x += 0.05 * jnp.tanh(
                couplings[i] * jnp.roll(x, i % 7 + 1, 1) - x.mean(1, keepdims=True)
            )
        return (x * x).mean()

    return jax.value_and_grad(energy, (0, 1)), (normal(64, 256), normal(60, 256))


@workload
def edit_distance():
    def distance(a, b):
        def row(i, table):
            def cell(j, table):
                change = table[i - 1, j - 1] + (a[i - 1] != b[j - 1])
                return table.at[i, j].set(
                    jnp.minimum(change, jnp.minimum(table[i - 1, j], table[i, j - 1]) + 1)
                )

            return lax.fori_loop(1, len(b) + 1, cell, table)

        steps = jnp.arange(len(a) + 1, dtype=jnp.int32)
        return lax.fori_loop(1, len(a) + 1, row, steps[:, None] + steps)[-1]

    return distance, (integers(4, 500), integers(4, 500))
