"""Trains a small classifier on an hlod daemon that it starts for the purpose."""

import contextlib
import itertools
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import hlod

CLASSES = 3
STEPS = 1000

Layers = list[tuple[Any, Any]]


def spirals(points: int) -> tuple[Any, Any]:
    """Returns points on three interleaved spirals, and the number of each one's spiral."""
    random = np.random.default_rng(0)
    labels = random.integers(CLASSES, size=points, dtype=np.int32)
    radius = random.uniform(0.1, 1, points)
    angle = 2 * np.pi * labels / CLASSES + 4 * radius + random.normal(0, 0.15, points)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1).astype(np.float32), labels


def initial_layers(widths: list[int]) -> Layers:
    random = np.random.default_rng(1)
    return [
        (random.normal(0, (2 / m) ** 0.5, (m, n)).astype(np.float32), np.zeros(n, np.float32))
        for m, n in itertools.pairwise(widths)
    ]


def loss_and_accuracy(layers: Layers, x: jax.Array, labels: jax.Array) -> tuple[Any, Any]:
    for weights, biases in layers[:-1]:
        x = jax.nn.relu(x @ weights + biases)
    logits = x @ layers[-1][0] + layers[-1][1]
    loss = -jnp.mean(jnp.sum(jax.nn.one_hot(labels, CLASSES) * jax.nn.log_softmax(logits), 1))
    return loss, jnp.mean(jnp.argmax(logits, 1) == labels)


def train_step(layers: Layers, x: jax.Array, labels: jax.Array) -> tuple[Layers, Any]:
    scores, gradient = jax.value_and_grad(loss_and_accuracy, has_aux=True)(layers, x, labels)
    return jax.tree.map(lambda value, slope: value - 0.2 * slope, layers, gradient), scores


@contextlib.contextmanager
def daemon(cache: str) -> Iterator[hlod.Client]:
    command = ["hlod", "serve", "--listen", "127.0.0.1:0", "--http", "", "--cache-dir", cache]
    with subprocess.Popen([*command, "--log-format", "json"], stderr=subprocess.PIPE) as process:
        try:
            assert process.stderr is not None
            port = json.loads(process.stderr.readline())["port"]
            with hlod.connect(f"127.0.0.1:{port}") as client:
                yield client
        finally:
            process.terminate()


def show_compile(title: str, client: hlod.Client, module: bytes) -> None:
    start = time.perf_counter()
    executable = client.compile(module)
    origin = "from the cache" if executable.from_cache else f"{executable.kernels} kernels"
    print(f"{title:28}{1e3 * (time.perf_counter() - start):7.1f} ms, {origin}")


def main() -> None:
    layers, data = initial_layers([2, 64, 64, CLASSES]), spirals(512)
    hlo: Any = jax.jit(train_step).lower(layers, *data).compiler_ir("hlo")
    module = hlo.as_serialized_hlo_module_proto()
    with tempfile.TemporaryDirectory() as cache:
        with daemon(cache) as client:
            show_compile("Cold compile", client, module)
            show_compile("The same again", client, module)
        with daemon(cache) as client:
            show_compile("After restarting the daemon", client, module)

            step = hlod.jit(train_step, donate_argnums=0)
            x, labels = map(client.put, data)
            step.compile(layers, x, labels)
            start = time.perf_counter()
            for number in range(STEPS + 1):
                layers, (loss, accuracy) = step(layers, x, labels)  # All stay on the daemon.
                if number % (STEPS // 5) == 0:
                    print(
                        f"Step {number:4}: loss {float(loss):.4f}, accuracy {float(accuracy):.1%}"
                    )
            print(f"{1e3 * (time.perf_counter() - start) / (STEPS + 1):.2f} ms a step")


if __name__ == "__main__":
    main()
