"""Runs random JAX programs on hlod and on XLA:CPU, and lets the interpreter settle disputes.

For a long run: ./dev exec python tests/random_jax/compare_with_xla.py --first 1000 --count 500
"""

import argparse
import collections
import sys

import jax
import numpy as np

import hlod
from random_programs import generate

# As a share of the largest element of all results. XLA's long f32 sums are the limit.
TOLERANCES = {np.dtype("float32"): 3e-4, np.dtype("float64"): 1e-10}
OWN_SCALE = 1e-3  # A result counts as at least this share of the largest one.


def distance(ours, theirs):
    """In units of the tolerance."""
    largest = max(np.abs(each).max(initial=0) for each in theirs)
    worst = 0
    for a, b in zip(ours, theirs, strict=True):
        if (a.shape, a.dtype) != (b.shape, b.dtype) or not np.isfinite([a, b]).all():
            return np.inf
        scale = max(np.abs(b).max(initial=0), OWN_SCALE * largest, 1e-30)
        worst = max(worst, np.abs(a - b).max(initial=0) / scale / TOLERANCES[b.dtype])
    return worst


def verdict(program, client, target="cpu"):
    """Returns "agrees", "xla is off" or, for a fault of hlod's, "differs"."""

    def run(compile_function):
        results = compile_function(program.function)(*program.arguments)
        return [np.asarray(each) for each in jax.tree.leaves(results)]

    def on(name):
        return run(lambda function: hlod.jit(function, client=client, target=name))

    ours = on(target)
    if distance(ours, run(jax.jit)) <= 1:
        return "agrees"
    return "xla is off" if distance(ours, on("interpreter")) <= 1 else "differs"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--target", default="cpu")
    options = parser.parse_args()
    counts = collections.Counter()
    with hlod.connect() as client, jax.enable_x64():
        for seed in range(options.first, options.first + options.count):
            program = generate(seed)
            try:
                outcome = verdict(program, client, options.target)
            except hlod.Error as error:
                outcome = f"fails with {error.code.name}"
                print(error)
            counts[outcome] += 1
            if outcome != "agrees":
                print(f"seed {seed} {outcome}: {program.description}", flush=True)
            jax.clear_caches()
    print(", ".join(f"{outcome}: {count}" for outcome, count in counts.items()))
    return 0 if set(counts) <= {"agrees", "xla is off"} else 1


if __name__ == "__main__":
    sys.exit(main())
