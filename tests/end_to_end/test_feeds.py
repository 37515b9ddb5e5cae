import numpy as np
import pytest
from numpy.testing import assert_array_equal

import modules
from daemons import eventually
from modules import X, fails

ZEROS = np.zeros(4, np.float32)


@pytest.fixture
def running_sum(client, target):
    return client.compile(modules.RUNNING_SUM, target)


def test_each_infeed_can_depend_on_the_last_outfeed(running_sum):
    with running_sum.stream(np.int32(5), X) as run:
        total = X
        for _ in range(5):
            run.infeed(total, np.float32(1))
            (doubled,) = run.outfeed()
            assert_array_equal(doubled, 2 * total)
            total = doubled
        assert run.outfeed() is None
        assert_array_equal(run.result()[0].numpy(), 32 * X)


def test_feeds_keep_their_order(running_sum):
    with running_sum.stream(np.int32(300), ZEROS) as run:
        for i in range(300):
            run.infeed(X, np.float32(i))
        assert [total[1] for (total,) in run] == np.cumsum(range(300)).tolist()


def test_a_short_or_wrong_infeed_is_an_error(running_sum):
    run = running_sum.stream(np.int32(2), ZEROS)
    run.infeed(X, np.float32(1))
    with fails("OUT_OF_RANGE", "ended after 1"):
        run.result()
    run = running_sum.stream(np.int32(2), ZEROS)
    run.infeed(X, 1.0)
    with fails("INVALID_ARGUMENT", r"infeed 0: array 1 is f64\[\], but the program takes f32\[\]"):
        run.result()
    with fails("FAILED_PRECONDITION", "stream"):
        running_sum.execute(np.int32(2), ZEROS)


def test_a_starved_run_ends_on_its_deadline_or_when_left(daemon, running_sum):
    with fails("DEADLINE_EXCEEDED"):
        running_sum.stream(np.int32(1), ZEROS, timeout=0.3).outfeed()
    with running_sum.stream(np.int32(2), ZEROS) as run:
        run.infeed(X, np.float32(1))
        assert_array_equal(run.outfeed()[0], X)
    eventually(lambda: daemon.metric("hlod_requests_in_progress") == 0)
