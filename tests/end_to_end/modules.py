"""Modules that several tests use."""

import contextlib

import grpc
import numpy as np
import pytest

import hlod

X = np.arange(4, dtype=np.float32)

ENDLESS = """
always {
  s = u32[] parameter(0)
  odd = u32[] constant(1)
  ROOT go = pred[] compare(s, odd), direction=NE
}
step { s = u32[] parameter(0) two = u32[] constant(2) ROOT next = u32[] add(s, two) }
ENTRY main { s = u32[] parameter(0) ROOT loop = u32[] while(s), condition=always, body=step }
"""
NEVER_ENDS, ENDS = np.uint32(0), np.uint32(2**32 - 5)

# For each of n trips: adds an infeed's scaled vector to a sum, and gives the sum to the outfeed.
RUNNING_SUM = """
more {
  s = (s32[], f32[4], token[]) parameter(0)
  n = s32[] get-tuple-element(s), index=0
  zero = s32[] constant(0)
  ROOT go = pred[] compare(n, zero), direction=GT
}
trip {
  s = (s32[], f32[4], token[]) parameter(0)
  n = s32[] get-tuple-element(s), index=0
  sum = f32[4] get-tuple-element(s), index=1
  t0 = token[] get-tuple-element(s), index=2
  in = ((f32[4], f32[]), token[]) infeed(t0)
  data = (f32[4], f32[]) get-tuple-element(in), index=0
  t1 = token[] get-tuple-element(in), index=1
  x = f32[4] get-tuple-element(data), index=0
  scale = f32[] get-tuple-element(data), index=1
  scales = f32[4] broadcast(scale), dimensions={}
  scaled = f32[4] multiply(x, scales)
  next = f32[4] add(sum, scaled)
  t2 = token[] outfeed(next, t1), outfeed_shape=f32[4]
  one = s32[] constant(1)
  left = s32[] subtract(n, one)
  ROOT r = (s32[], f32[4], token[]) tuple(left, next, t2)
}
ENTRY main {
  n = s32[] parameter(0)
  sum = f32[4] parameter(1)
  t = token[] after-all()
  s = (s32[], f32[4], token[]) tuple(n, sum, t)
  loop = (s32[], f32[4], token[]) while(s), condition=more, body=trip
  ROOT total = f32[4] get-tuple-element(loop), index=1
}
"""


def add(number, name="add"):
    """x + number, for an f32[4]."""
    return f"""HloModule {name}
ENTRY main {{
  {name}_x = f32[4] parameter(0)
  c = f32[] constant({number})
  b = f32[4] broadcast(c), dimensions={{}}
  ROOT {name}_sum = f32[4] add({name}_x, b)
}}
"""


def chain(length):
    """Negates an f32[4] `length` times."""
    lines = (f"v{i + 1} = f32[4] negate(v{i})" for i in range(length))
    return "ENTRY main {\nv0 = f32[4] parameter(0)\n" + "\n".join(lines) + "\n}"


def proto_of(function, *arguments):
    import jax

    return jax.jit(function).lower(*arguments).compiler_ir("hlo").as_serialized_hlo_module_proto()


def check_add(client, number, **options):
    """Compiles and runs add(number), and returns the executable."""
    executable = client.compile(add(number), **options)
    np.testing.assert_array_equal(executable.execute(X)[0].numpy(), X + number)
    return executable


@contextlib.contextmanager
def fails(code, pattern=None):
    with pytest.raises(hlod.Error, match=pattern) as caught:
        yield caught
    assert caught.value.code is grpc.StatusCode[code], caught.value
