"""Programs of the same kinds as in workloads.py, with other shapes, layouts and types."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
from jax import lax

import workloads
from workloads import attend, conv, cross_entropy, integers, layer_norm, normal, weights

WORKLOADS: dict[str, workloads.Build] = {}


def workload(build):
    return workloads.workload(build, WORKLOADS)


f64 = np.float64


@workload
def nchw_train():
    def loss(ws, x, y):
        for w, s in zip(ws[:-1], (1, 2, 2), strict=True):
            x = jax.nn.relu(lax.conv(x, w, (s, s), "SAME"))
        return cross_entropy(x.mean((2, 3)) @ ws[-1], y)

    return jax.value_and_grad(loss), (
        [
            normal(24, 3, 3, 3, scale=0.2),
            normal(48, 24, 3, 3, scale=0.07),
            normal(96, 48, 3, 3, scale=0.05),
            weights(96, 10),
        ],
        normal(16, 3, 40, 40),
        integers(10, 16),
    )


@workload
def mobilenet_grad():
    layout = ("NHWC", "HWIO", "NHWC")

    def loss(ws, x):
        for (d, p), s in zip(ws, (1, 2, 1), strict=True):
            x = jax.nn.relu6(
                lax.conv_general_dilated(
                    x, d, (s, s), "SAME", dimension_numbers=layout, feature_group_count=x.shape[-1]
                )
            )
            x = jax.nn.relu6(conv(x, p))
        return (x * x).mean()

    return jax.value_and_grad(loss), (
        [(weights(3, 3, 1, a), weights(1, 1, a, b)) for a, b in ((32, 64), (64, 96), (96, 96))],
        normal(4, 56, 56, 32),
    )


@workload
def depthwise_nchw():
    def f(x, w):
        return jax.nn.relu(lax.conv_general_dilated(x, w, (1, 1), "SAME", feature_group_count=48))

    return f, (normal(4, 48, 60, 60), normal(48, 1, 5, 5))


@workload
def blur_image():
    def f(x, k):
        for _ in range(3):
            x = jax.scipy.signal.convolve2d(x, k, "same")
        return x

    return f, (normal(700, 700), np.abs(normal(5, 5)) / 20)


@workload
def bf16_weights():
    def f(ws, x):
        for w in ws:
            x = jax.nn.gelu(layer_norm(x) @ w.astype(jnp.bfloat16).astype(jnp.float32))
        return x

    return f, ([weights(384, 384).astype(ml_dtypes.bfloat16) for _ in range(4)], normal(300, 384))


@workload
def llama_prefill():
    def rms(x):
        return x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6)

    def rope(x, c, s):
        a, b = x[..., ::2], x[..., 1::2]
        return jnp.stack([a * c - b * s, a * s + b * c], -1).reshape(x.shape)

    def f(ws, x):
        ang = jnp.arange(200, dtype=jnp.float32)[:, None, None] * (
            100.0 ** (-jnp.arange(24, dtype=jnp.float32) / 24)
        )
        c, s = jnp.cos(ang), jnp.sin(ang)

        def layer(x, w):
            q, k, v = [(rms(x) @ m).reshape(2, 200, 6, 48) for m in w[:3]]
            x += (
                attend(rope(q, c, s), rope(k, c, s), v, jnp.tri(200, dtype=bool)).reshape(x.shape)
                @ w[3]
            )
            h = rms(x)
            return x + (jax.nn.silu(h @ w[4]) * (h @ w[5])) @ w[6], None

        return lax.scan(layer, x, ws)[0]

    def stacked(a, b):
        return normal(3, a, b, scale=a**-0.5)

    return f, (
        [stacked(288, 288) for _ in range(4)]
        + [stacked(288, 768), stacked(288, 768), stacked(768, 288)],
        normal(2, 200, 288),
    )


@workload
def gru_single():
    def f(w, u, xs):
        def cell(h, x):
            a, b = w @ x, u @ h
            z, r = jax.nn.sigmoid(a[:100] + b[:100]), jax.nn.sigmoid(a[100:200] + b[100:200])
            h = (1 - z) * h + z * jnp.tanh(a[200:] + r * b[200:])
            return h, h

        return lax.scan(cell, jnp.zeros(100, jnp.float32), xs)[1]

    return f, (normal(300, 40, scale=0.1), normal(300, 100, scale=0.1), normal(1000, 40))


@workload
def transposes():
    return lambda a, b, c: (a.T + 1, b.transpose(0, 3, 1, 2) * 2, c.transpose(0, 2, 3, 1)), (
        normal(1500, 2048),
        normal(8, 64, 64, 32),
        normal(8, 3, 224, 224),
    )


@workload
def cumsums():
    return lambda a, b, c: (
        a.cumsum(0),
        lax.cummax(a, 1),
        b.cumsum(),
        lax.associative_scan(
            lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1]), (jax.nn.sigmoid(c), c)
        )[1],
    ), (np.abs(normal(1000, 700)), integers(9, 1000000), normal(1024, 256))


@workload
def embedding_grad():
    def loss(e, i, y):
        return cross_entropy(e[i].mean(1), y)

    return jax.value_and_grad(loss), (
        normal(30000, 96),
        integers(30000, 512, 40),
        integers(96, 512),
    )


@workload
def histogram():
    return lambda x, k: (
        jnp.histogram(x, 100, (-4, 4))[0],
        jnp.bincount(k, length=1000),
        jnp.searchsorted(jnp.sort(x[:5000]), x),
    ), (normal(300000), integers(1000, 1000000))


@workload
def wave3d():
    def step(_, s):
        u, v = s
        lap = sum(jnp.roll(u, d, a) for a in range(3) for d in (1, -1)) - 6 * u
        v = v + 0.1 * lap
        return u + 0.1 * v, v

    return lambda u: lax.fori_loop(0, 20, step, (u, u * 0))[0], (normal(64, 64, 64, dtype=f64),)


@workload
def life():
    def step(_, g):
        n = sum(jnp.roll(g, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1)) - g
        return ((n == 3) | ((g == 1) & (n == 2))).astype(jnp.uint8)

    return lambda g: lax.fori_loop(0, 50, step, g).astype(jnp.int32), (
        integers(2, 400, 400).astype(np.uint8),
    )


@workload
def conj_grad():
    def f(a, b):
        return jax.scipy.sparse.linalg.cg(a @ a.T / 600 + jnp.eye(600), b, maxiter=50, tol=0)[0]

    return f, (normal(600, 600, dtype=f64), normal(600, dtype=f64))


@workload
def viterbi():
    def f(t, e):
        def step(s, o):
            m = s[:, None] + t
            return m.max(0) + o, m.argmax(0)

        def fw(s, o):
            return jax.nn.logsumexp(s[:, None] + t, 0) + o, None

        return lax.scan(step, e[0], e), lax.scan(fw, e[0], e)[0]

    return f, (normal(48, 48), normal(2000, 48))


@workload
def sinkhorn():
    def f(x, y):
        c = ((x[:, None] - y) ** 2).sum(-1)

        def step(_, g):
            f = -jax.nn.logsumexp(g - c, 1)
            return -jax.nn.logsumexp(f[:, None] - c, 0)

        return lax.fori_loop(0, 10, step, jnp.zeros(900, jnp.float32)) + 9

    return f, (normal(800, 2), normal(900, 2))


@workload
def lennard_jones():
    def e(x):
        d = x[:, None] - x
        d -= 8 * jnp.round(d / 8)
        r = (d * d).sum(-1) + 0.8
        i = r**-3
        return (i * i - i).sum()

    return jax.value_and_grad(e), (normal(700, 3, scale=3, dtype=f64),)


@workload
def vmap_pendulum():
    def one(y, k):
        def step(y, _):
            return y + 0.01 * jnp.array([y[1], -k * jnp.sin(y[0])]), None

        return lax.scan(step, y, length=300)[0]

    return jax.vmap(one), (normal(4096, 2), np.abs(normal(4096)))


@workload
def small_matmuls():
    return lambda a, b, c, d: (
        jnp.einsum("bij,bjk->bik", a, b),
        jnp.einsum("bij,bjk->bik", c, d),
    ), (normal(50000, 3, 3), normal(50000, 3, 3), normal(2000, 12, 12), normal(2000, 12, 12))


@workload
def dropout_moe():
    def f(s, x, g, w):
        x = jnp.where(jax.random.bernoulli(jax.random.key(s), np.float32(0.9), x.shape), x, 0)
        p, i = lax.top_k(jax.nn.softmax(x @ g), 2)
        m = (jax.nn.one_hot(i, 8, dtype=x.dtype) * p[..., None]).sum(1)
        return jnp.einsum("te,etd->td", m, jnp.tanh(jnp.einsum("td,edf->etf", x, w)))

    return f, (np.uint32(1), normal(1024, 128), weights(128, 8), normal(8, 128, 128, scale=0.1))


@workload
def long_fft():
    return lambda x, y: (jnp.abs(jnp.fft.fft(x)), jnp.abs(jnp.fft.rfft(y))), (
        normal(1 << 18).astype(np.complex64),
        normal(300, 1000),
    )


@workload
def avg_pool_unet():
    def loss(w, x):
        y = lax.reduce_window(
            jnp.tanh(conv(x, w)), 0.0, lax.add, (1, 2, 2, 1), (1, 2, 2, 1), "VALID"
        )
        y = jax.image.resize(y, (2, 96, 96, 16), "nearest")
        return ((lax.conv_transpose(y[:, ::2, ::2], w, (2, 2), "SAME") - x) ** 2).mean()

    return jax.value_and_grad(loss), (weights(3, 3, 16, 16), normal(2, 96, 96, 16))


@workload
def pinn():
    def u(ws, x):
        for w in ws[:-1]:
            x = jnp.tanh(x @ w)
        return (x @ ws[-1])[0]

    def loss(ws, xs):
        return (jax.vmap(lambda x: jnp.trace(jax.hessian(u, 1)(ws, x)))(xs) ** 2).mean()

    return jax.value_and_grad(loss), (
        [weights(2, 40), weights(40, 40), weights(40, 40), weights(40, 1)],
        normal(1000, 2),
    )


@workload
def logistic_descent():
    def f(x, y):
        def step(_, w):
            return w - 0.001 * jax.grad(lambda w: jnp.logaddexp(0, -y * (x @ w)).sum())(w)

        return lax.fori_loop(0, 20, step, jnp.zeros(50, jnp.float32))

    return f, (normal(20000, 50, scale=0.1), np.sign(normal(20000)))


@workload
def collatz():
    def one(n):
        return lax.while_loop(
            lambda s: s[0] > 1,
            lambda s: (jnp.where(s[0] % 2 == 0, s[0] // 2, 3 * s[0] + 1), s[1] + 1),
            (n, 0),
        )[1]

    return jax.vmap(one), (np.arange(1, 20000),)


@workload
def time_warping():
    def f(a, b):
        def row(prev, x):
            def cell(left, t):
                c = jnp.abs(x - t[0]) + jnp.minimum(left, jnp.minimum(t[1], t[2]))
                return c, c

            r = lax.scan(cell, jnp.float32(1e9), (b, prev[1:], prev[:-1]))[1]
            return jnp.concatenate([jnp.full(1, 1e9, jnp.float32), r]), None

        return lax.scan(row, jnp.zeros(601, jnp.float32), a)[0]

    return f, (normal(600), normal(600))
