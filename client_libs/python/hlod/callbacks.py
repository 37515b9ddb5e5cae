"""The Python functions that a running program can call.

A call is an outfeed of the function's number and its arguments. If the function has results, an
infeed of them follows. compiler/passes/expand/expand_custom_calls.h has the other side.
"""

import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy.typing as npt

from hlod import errors

TARGET = "hlod.callback"

Arrays = Sequence[npt.NDArray[Any]]
Callback = Callable[[Arrays], Arrays]

_numbers = itertools.count()
_callbacks: weakref.WeakValueDictionary[int, Callback] = weakref.WeakValueDictionary()


def register(callback: Callback) -> int:
    """Returns a number, which stands for the callback for as long as something else holds it."""
    number = next(_numbers)
    _callbacks[number] = callback
    return number


def call(outfeed: Arrays) -> Arrays:
    """Returns the infeed."""
    if (callback := _callbacks.get(int(outfeed[0]))) is None:
        raise errors.invalid("the program calls a Python function that this process does not have")
    return callback(outfeed[1:])
