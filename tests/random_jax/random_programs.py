"""Random JAX programs that are large enough for tiles, threads and the libraries.

A program is a chain of layers on an array of [rows, width], some of them inside `scan`, `cond`,
`while_loop`, `checkpoint` or `vmap`, and the whole of it under `grad`, `jvp` or `vmap`. Most sizes
are odd or prime. Each layer keeps its values near 1, so that rounding errors stay small.
"""

import dataclasses
import random

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

ROWS = [2, 7, 61, 64, 127, 257, 509, 1000, 1009, 2053, 4096, 4099, 10_007, 65_537, 3 * 1013]
WIDTHS = [1, 2, 3, 5, 10, 17, 31, 64, 67, 127, 131, 256, 521]
MAX_ELEMENTS = 400_000
MAX_PRODUCTS = 40_000_000


@dataclasses.dataclass
class Program:
    function: object
    arguments: tuple
    description: str


class Layers:
    """Each method gives a function of (weights, x), which keeps the shape of x."""

    def __init__(self, draw, rows, width, may_have_kinks):
        self.draw, self.rows, self.width = draw, rows, width
        self.may_have_kinks = may_have_kinks
        self.shapes = []  # Of the weights.
        self.depth = 0

    def weight(self, *shape):
        self.shapes.append(shape)
        return len(self.shapes) - 1

    def chain(self, most):
        named = [self.any_layer() for _ in range(self.draw.randint(1, most))]

        def apply(weights, x):
            for _, layer in named:
                x = layer(weights, x)
            return x

        return " ".join(name for name, _ in named), apply

    def any_layer(self):
        if self.depth < 2 and self.draw.random() < 0.3:
            wrap = self.draw.choice(
                [self.checkpoint, self.scan, self.cond, self.vmap_halves, self.residual]
            )
            self.depth += 1
            inside, chain = self.chain(2)
            self.depth -= 1
            return f"{wrap.__name__}({inside})", wrap(chain)
        makers = [self.dense, self.dense, self.affine, self.normalize, self.softmax, self.running]
        makers += [
            self.stencil,
            self.lookup,
            self.segments,
            self.convolve,
            self.gate,
            self.spectrum,
        ]
        makers += [self.recurrence, self.attention, self.pairwise, self.rows_in_turn]
        if self.may_have_kinks:
            makers += [self.pool, self.sort, self.rectify]
        while True:
            make = self.draw.choice(makers)
            if layer := make():
                return make.__name__, layer

    def dense(self):
        hidden = self.draw.choice(WIDTHS)
        if self.rows * hidden > MAX_ELEMENTS or self.rows * self.width * hidden > MAX_PRODUCTS:
            return None
        up, down = self.weight(self.width, hidden), self.weight(self.width, hidden)
        act = self.draw.choice([jnp.tanh, jax.nn.gelu, jax.nn.silu, jnp.sin])
        return lambda w, x: act(x @ w[up] / self.width**0.5) @ w[down].T / hidden**0.5

    def affine(self):
        scale, shift = self.weight(self.width), self.weight(self.rows, 1)
        return lambda w, x: jnp.tanh(x * w[scale] + w[shift] * 0.3)

    def normalize(self):
        axis = self.draw.choice([0, 1, 1, None])

        def apply(w, x):
            centred = x - x.mean(axis, keepdims=True) / 2
            return centred * lax.rsqrt((centred**2).mean(axis, keepdims=True) + 0.1)

        return apply

    def softmax(self):
        axis = self.draw.choice([0, 1, 1])
        return lambda w, x: jnp.tanh(jax.nn.softmax(x, axis) * x.shape[axis] - 1)

    def running(self):
        axis, reverse = self.draw.choice([0, 1]), self.draw.random() < 0.3
        return lambda w, x: x + lax.cumsum(x, axis, reverse) / x.shape[axis]

    def stencil(self):
        axis, by = self.draw.choice([0, 1]), self.draw.choice([1, -1, 3])
        return lambda w, x: (x + jnp.roll(x, by, axis)) / 2 + jnp.pad(x, ((1, 0), (0, 0)))[:-1] / 4

    def lookup(self):
        rows = np.random.default_rng(self.draw.getrandbits(32)).integers(self.rows, size=self.rows)
        return lambda w, x: (x + x[rows]) / 2

    def segments(self):
        count = self.draw.choice([1, 3, 16, 101])

        def apply(w, x):
            ids = jnp.arange(self.rows) * 7 % count
            return x + jax.ops.segment_sum(x, ids, count)[ids] * min(count / self.rows, 1)

        return apply

    def convolve(self):
        taps, groups = self.draw.choice([1, 3, 4]), self.draw.choice([1, self.width])
        if self.rows * self.width**2 * taps > MAX_PRODUCTS * groups:
            return None
        kernel = self.weight(taps, self.width // groups, self.width)
        options = {"dimension_numbers": ("NWC", "WIO", "NWC"), "feature_group_count": groups}
        scale = (taps * self.width / groups) ** -0.5
        return lambda w, x: jnp.tanh(
            lax.conv_general_dilated(x[None], w[kernel], [1], "SAME", **options)[0] * scale
        )

    def gate(self):
        def apply(w, x):
            first, second = jnp.split(x, [self.width // 2], 1)
            return jnp.concatenate([second * jax.nn.sigmoid(second), jnp.cos(first)], 1)

        return apply

    def spectrum(self):
        axis = self.draw.choice([0, 1])
        size = (self.rows, self.width)[axis]
        if size > 2053:
            return None
        return lambda w, x: jnp.fft.irfft(jnp.fft.rfft(x, axis=axis) * (0.5 + 0.5j), size, axis)

    def recurrence(self):
        if self.rows > 1009 or self.rows * self.width**2 > MAX_PRODUCTS:
            return None
        matrix = self.weight(self.width, self.width)

        def apply(w, x):
            def step(state, row):
                state = jnp.tanh(state @ w[matrix] / (4 * self.width**0.5) + row)
                return state, state

            return lax.scan(step, jnp.zeros_like(x[0]), x)[1]

        return apply

    def attention(self):
        if self.rows**2 > MAX_ELEMENTS or self.rows**2 * self.width > MAX_PRODUCTS:
            return None
        causal = jnp.tri(self.rows, dtype=bool) if self.draw.random() < 0.5 else True
        return lambda w, x: jax.nn.softmax(jnp.where(causal, x @ x.T / self.width, -1e9)) @ x

    def pairwise(self):
        if self.rows**2 * self.width > 10 * MAX_ELEMENTS:
            return None

        def apply(w, x):
            apart = x[:, None] - x
            return x + (apart * jnp.exp(-(apart**2).mean(2, keepdims=True))).mean(1)

        return apply

    def rows_in_turn(self):
        trips = min(self.rows - 1, self.draw.choice([1, 5, 37]))
        return lambda w, x: lax.fori_loop(
            0, trips, lambda i, x: x.at[i + 1].add(jnp.sin(x[i]) / 2), x
        )

    def pool(self):
        window = self.draw.choice([(3, 1), (2, 2), (1, 5)])
        return lambda w, x: lax.reduce_window(x, -jnp.inf, lax.max, window, (1, 1), "SAME") - x / 2

    def sort(self):
        axis = self.draw.choice([0, 1])
        return lambda w, x: x + jnp.sort(x, axis) / 2

    def rectify(self):
        return lambda w, x: jax.nn.leaky_relu(x - x.max(1, keepdims=True) / 3, 0.5)

    def checkpoint(self, chain):
        return jax.checkpoint(chain)

    def residual(self, chain):
        return lambda w, x: (x + chain(w, x)) / 2

    def scan(self, chain):
        trips, unroll = self.draw.choice([2, 3, 5]), self.draw.choice([1, 1, 2])
        return lambda w, x: lax.scan(
            lambda x, _: ((x + chain(w, x)) / 2, None), x, length=trips, unroll=unroll
        )[0]

    def cond(self, chain):
        sign = self.weight()
        return lambda w, x: lax.cond(w[sign] > -0.5, chain, lambda w, x: x / 2, w, x)

    def vmap_halves(self, chain):
        return lambda w, x: jax.vmap(chain, (None, 0))(w, jnp.stack([x, x / 2])).mean(0)


def until_small(x):
    """Under vmap, JAX puts this loop's test in its body too. It ends only if the two agree."""

    def shrink(row):
        return lax.while_loop(lambda v: (v * v + v * 0.1).sum() > 0.2, lambda v: v * 0.7, row)

    return jax.vmap(shrink)(x)


def generate(seed):
    """Needs jax.enable_x64()."""
    draw = random.Random(seed)
    rows = draw.choice(ROWS)
    width = draw.choice([each for each in WIDTHS if rows * each <= MAX_ELEMENTS])
    dtype = draw.choice([np.float32, np.float64])
    form = draw.choice(["value", "grad", "grad", "grad", "jvp", "vmap-grad", "while"])
    if form == "while":
        dtype = np.float64
    # In f32, a derivative at a kink jumps with the last bit of its argument.
    layers = Layers(draw, rows, width, may_have_kinks=dtype is np.float64 or form == "value")
    names, model = layers.chain(5)
    numbers = np.random.default_rng(seed)
    weights = [numbers.standard_normal(shape).astype(dtype) for shape in layers.shapes]
    x = numbers.standard_normal((rows, width)).astype(dtype)

    def loss(weights, x):
        return jnp.sum((model(weights, x) - jnp.cos(x)) ** 2) / rows

    function = {
        "value": model,
        "grad": jax.value_and_grad(loss, (0, 1)),
        "jvp": lambda w, x: jax.jvp(model, (w, x), (w, jnp.sin(x))),
        "vmap-grad": lambda w, x: jax.vmap(jax.grad(loss, (0, 1)), (None, 0))(
            w, jnp.stack([x, -x])
        ),
        "while": lambda w, x: until_small(model(w, x)),
    }[form]
    return Program(function, (weights, x), f"{form} of {dtype.__name__}[{rows},{width}]: {names}")
