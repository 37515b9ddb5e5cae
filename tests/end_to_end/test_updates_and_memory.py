"""Updates in loops keep their values when done in place, and scratch memory stays predictable."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal

import hlod
import modules

SIZE = 4099
RANDOM = np.random.default_rng(0)
X = RANDOM.integers(-9, 10, SIZE).astype(np.float32)
PLACES = RANDOM.integers(-5, SIZE + 5, (60, 3), np.int32) // np.int32([1, 1, 500])


def over_places(step):
    return lambda x, places: lax.scan(lambda x, at: (step(x, *at), None), x, places)[0]


def gradient(function):
    return jax.grad(lambda x, places: (function(x, places) * (jnp.arange(SIZE) % 5)).sum())


def read_sum(read):
    return jax.grad(lambda x, places: lax.map(lambda at: (read(x, at) ** 2).sum(), places).sum())


def read_in_branches(x, at):
    def read(i):
        return lax.switch(i % 3, [lambda: x[i], lambda: 1.0, lambda: x[at[2]] - x[i]])

    return read(at[0]) + lax.cond(at[1] % 2 == 0, lambda: read(at[1]), lambda: x[at[2]]) + x[at[0]]


def swap(x, i, j, _):
    return x.at[i].set(x[j]).at[j].set(x[i])


def guarded(x, i, j, k):
    return jnp.where(k % 2 == 0, x.at[i].set(x[j] + 1), x)


def either(x, i, j, k):
    return lax.cond(x[k] > 0, lambda: x.at[i].add(x[j]), lambda: x.at[j].set(x[k]).at[k].add(1))


def walk(x, places):
    def step(state):
        n, x = state
        return n + 1, x.at[places[n, 0]].add(x[n])

    return lax.while_loop(lambda state: state[0] < 20 + state[1][0], step, (0, x))[1]


def batched(function):
    return lambda x, places: jax.vmap(function)(jnp.stack([x, -x, x % 3]), places.reshape(3, -1, 3))


LOOPS = {
    "swap": over_places(swap),
    "guarded": over_places(guarded),
    "old element": over_places(lambda x, i, j, k: x.at[i].set(x[k]).at[j].add(x[i])),
    "gradient of reads": read_sum(lambda x, at: x[at[0]] + x[at[2]]),
    "gradient of slices": read_sum(lambda x, at: lax.dynamic_slice(x, at[:1], (7,))),
    "gradient of lookups": read_sum(lambda x, at: x[:4096].reshape(-1, 4)[at % 9]),
    "gradient of reads in branches": read_sum(read_in_branches),
    "gradient of reads in a loop": read_sum(lambda x, at: lax.map(lambda i: x[i], at)),
    "gradient of swaps": gradient(over_places(swap)),
    "gradient of guarded": gradient(over_places(guarded)),
    "vmap of cond": batched(over_places(either)),
    "vmap of while": batched(walk),
    "vmap of guarded": batched(over_places(guarded)),
}


@pytest.mark.parametrize("name", LOOPS)
def test_updates_agree_with_xla(client, name):
    ours = hlod.jit(LOOPS[name], client=client)(X, PLACES)
    assert_array_equal(ours.numpy(), jax.jit(LOOPS[name])(X, PLACES))


def scratch_mib(client, function, *shapes):
    arguments = [jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes]
    return client.compile(modules.proto_of(function, *arguments)).temp_bytes / 2**20


@pytest.mark.parametrize("name", [name for name in LOOPS if name.startswith("gradient of reads")])
def test_a_gradient_of_reads_needs_no_second_array(client, name):
    x = jax.ShapeDtypeStruct((1 << 20,), np.float32)
    assert client.compile(modules.proto_of(LOOPS[name], x, PLACES)).temp_bytes < 1 << 20


def test_a_networks_gradient_keeps_one_array_for_each_layer(client):
    def loss(weights, x):
        for w in weights:
            x = jnp.tanh(x @ w)
        return (x * x).sum()

    def gradient(x, *weights):
        return jax.grad(loss)(weights, x)

    assert scratch_mib(client, gradient, (8192, 256), *[(256, 256)] * 8) < (8 + 3) * 8


def test_a_checkpoint_saves_memory(client):
    def block(x, w):
        for _ in range(4):
            x = jnp.sin(x @ w)
        return x

    def scratch(block):
        def loss(w, x):
            for _ in range(8):
                x = block(x, w)
            return x.sum()

        return scratch_mib(client, jax.grad(loss), (256, 256), (4096, 256))

    assert scratch(jax.checkpoint(block)) < scratch(block) / 2


def test_independent_branches_are_not_live_together(client):
    def branches(x):
        return sum(jnp.sort(jnp.sin(x * n))[:, 0].sum() for n in range(1, 20))

    assert scratch_mib(client, branches, (2048, 1024)) < 5 * 8


def test_a_huge_cheap_value_is_computed_again(client):
    def log_density(x):
        return jax.nn.logsumexp(-((x[:, None] - x) ** 2), 1).sum()

    assert scratch_mib(client, jax.grad(log_density), (20_000,)) < 32


def test_saved_copies_of_a_fixed_matrix_take_no_memory(client):
    def there_and_back(w, x):
        x, saved = lax.scan(lambda x, _: (jnp.roll(x, 1), 2 * w), x, length=500)
        return lax.scan(lambda x, w: (w @ x % 7, None), x, saved, reverse=True)[0]

    w = RANDOM.integers(0, 5, (100, 100)).astype(np.float32)
    executable = client.compile(jax.jit(there_and_back).lower(w, X[:100]))
    assert executable.temp_bytes < 10 * w.nbytes
    assert_array_equal(executable.execute(w, X[:100])[0], there_and_back(w, X[:100]))


def test_decoding_reads_a_narrow_cache_where_it_lies(client):
    query = jax.ShapeDtypeStruct((2, 1, 16, 64), jnp.bfloat16)
    cache = jax.ShapeDtypeStruct((2, 4096, 4, 64), jnp.bfloat16)
    attention = jax.jit(jax.nn.dot_product_attention).lower(query, cache, cache)
    assert client.compile(attention).temp_bytes < cache.size


def layer(total, rows, at):
    rows = lax.dynamic_update_slice(rows, total[None] % 5, (at, 0))
    return total + rows.sum(0), rows


def scanned_layers(total, cache, at):
    return lax.scan(lambda total, rows: layer(total, rows, at), total, cache)


def indexed_layer(i, state, at):
    total, rows = layer(state[0], state[1][i], at)
    return total, state[1].at[i].set(rows)


def looped_layers(total, cache, at):
    return lax.fori_loop(0, 3, lambda i, state: indexed_layer(i, state, at), (total, cache))


def unrolled_layers(total, cache, at):
    for i in range(3):
        total, cache = indexed_layer(i, (total, cache), at)
    return total, cache


@pytest.mark.parametrize("layers", [scanned_layers, looped_layers, unrolled_layers])
def test_a_stacked_cache_is_updated_in_place(client, layers):
    cache = RANDOM.integers(0, 9, (3, 2000, 64)).astype(np.float32)
    lowered = jax.jit(layers, donate_argnums=1).lower(X[:64], cache, np.int32(0))
    executable = client.compile(lowered)
    assert executable.temp_bytes < cache[0].nbytes / 2
    for at in np.int32([7, -3, 5000]):
        results = executable.execute(X[:64], cache, at)
        for got, want in zip(results, layers(X[:64], jnp.asarray(cache), at), strict=True):
            assert_array_equal(got, want)
