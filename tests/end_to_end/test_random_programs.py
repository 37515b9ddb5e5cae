"""A few seeds of tests/random_jax."""

import jax
import numpy as np
import pytest

from compare_with_xla import distance, verdict
from random_programs import generate


@pytest.mark.parametrize("seed", range(12))
def test_agrees_with_xla_or_the_interpreter(client, seed):
    with jax.enable_x64():
        program = generate(seed)
        assert verdict(program, client) != "differs", program.description


def test_one_wrong_element_is_noticed():
    right = np.ones((1009, 31), np.float32)
    wrong = right.copy()
    wrong[-1, -1] = 1.001
    assert distance([right], [right]) == 0
    assert distance([wrong], [right]) > 1
