import gc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import io_callback
from numpy.testing import assert_array_equal

from hlod import native

X = np.arange(4, dtype=np.float32)


@pytest.mark.parametrize("ordered", [False, True])
def test_prints_from_a_loop_and_a_branch(capsys, ordered):
    def step(total, x):
        jax.debug.print("{} and {x}", total, x=x, ordered=ordered)
        jax.lax.cond(x == 1, lambda: jax.debug.print("one", ordered=ordered), lambda: None)
        return total + x, None

    total = jax.jit(lambda xs: jax.lax.scan(step, 10, xs)[0])
    for _ in range(2):
        assert total(np.arange(3)) == 13
        jax.effects_barrier()
        assert capsys.readouterr().out == "10 and 0\n10 and 1\none\n11 and 2\n"


def test_independent_callbacks_get_their_own_results():
    @jax.jit
    def function(x):
        a, empty = jax.pure_callback(lambda x: (x + 1, x[:0]), (x, x[:0]), x)
        b = jax.pure_callback(lambda x: x > 1, jax.ShapeDtypeStruct((4,), bool), x)
        return b, a * 2, empty

    function(X)
    gc.collect()  # Only the executable holds them now.
    b, a, empty = function(X)
    assert (b.tolist(), a.tolist(), empty.shape) == ((X > 1).tolist(), [2, 4, 6, 8], (0,))


def test_a_callback_under_vmap_and_grad():
    @jax.custom_jvp
    def square(x):
        return jax.pure_callback(np.square, x, x, vmap_method="sequential")

    square.defjvp(lambda xs, ts: (square(xs[0]), 2 * xs[0] * ts[0]))
    values, slopes = jax.vmap(jax.value_and_grad(square))(X)
    assert_array_equal([values, slopes], [X**2, 2 * X])


def test_ordered_callbacks_keep_their_order():
    seen = []

    def note(x):
        seen.append(int(x))
        return np.int32(len(seen))

    @jax.jit
    def function(x):
        return [io_callback(note, x, x + i, ordered=True) for i in range(3)][::-1]

    assert function(np.int32(5)) == [3, 2, 1]
    assert seen == [5, 6, 7]


def test_a_callback_may_use_the_device():
    on_device = jnp.asarray(X)
    double = lambda _: jax.device_put(on_device, jax.devices()[0]) * 2  # noqa: E731
    assert_array_equal(jax.jit(lambda x: jax.pure_callback(double, x, x))(X), 2 * X)


def test_a_callback_that_fails_raises_with_its_message():
    def fail(x):
        raise ValueError("no such luck")

    with pytest.raises(jax.errors.JaxRuntimeError, match="ValueError: no such luck"):
        jax.pure_callback(fail, X, X)
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"float32\[2\].*declared as float32\[4\]"):
        jax.pure_callback(lambda x: x[:2], X, X)
    assert_array_equal(jax.pure_callback(np.negative, X, X), -X)


def test_ctrl_c_as_a_callback_returns_stops_the_run(monkeypatch):
    negate = jax.jit(lambda x: jax.pure_callback(np.negative, x, x)).lower(X).compile()

    def answer_and_be_interrupted(*arguments):
        monkeypatch.undo()
        native.library().hlod_answer(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(native.library(), "hlod_answer", answer_and_be_interrupted)
    with pytest.raises(jax.errors.JaxRuntimeError, match="KeyboardInterrupt"):
        negate(X)


def test_a_broadcast_can_be_both_the_result_and_part_of_a_callback():
    seen = []

    def function(a, b):
        grid = jnp.broadcast_to(a[:, None], (64, 64, 3))
        jax.debug.callback(seen.append, ((grid - b) ** 2).sum())
        return grid

    grid = jax.jit(function)(np.ones((64, 3), np.float32), np.zeros((64, 3), np.float32))
    np.testing.assert_array_equal(grid, np.ones((64, 64, 3)))
    assert seen == [64 * 64 * 3]
