import collections
import random

import jax
import jax.numpy as jnp
import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from jax import lax

import hlod
import modules

A = np.arange(12, dtype=np.float32).reshape(3, 4)
INDICES = np.array([2, 0], np.int32)
PROGRAMS = [
    (lambda a: jax.nn.softmax(a @ a.T).argmax(0), [A]),
    (lambda a, i: a.at[i].add(a[i, ::-1]), [A, INDICES]),
    (lambda a: lax.scan(lambda s, row: (s + row, s.max()), a[0], a), [A]),
    (lambda a: lax.cond(a[0, 0] > 0, jnp.sort, lambda x: jnp.pad(x, 1)[:3, :4], a), [A]),
    (lambda a: lax.conv(a[None, None], a[None, None, :2, :2], (1, 1), "SAME").cumsum(2), [A]),
    (lambda a: jnp.concatenate([lax.top_k(a, 2)[0], abs(jnp.fft.rfft(a))], 1), [A]),
]
NUMBERS = [0, 1, 2, 3, 5, -1, 64, 2**20, 2**31 - 1, -(2**31), 2**40, 2**62, -(2**63)]
WORDS = ["", "add", "while", "tuple", "reduce", "parameter", "constant", "gather", "<&>", "LT"]
REFUSALS = ["INVALID_ARGUMENT", "UNIMPLEMENTED", "RESOURCE_EXHAUSTED", "DEADLINE_EXCEEDED"]


def fields_of(message):
    """Yields each field that is set, with the message that holds it. Metadata means nothing."""
    for field, value in message.ListFields():
        if field.name in ("metadata", "name", "stack_frame_index"):
            continue
        yield message, field
        if field.type == field.TYPE_MESSAGE and not field.message_type.GetOptions().map_entry:
            for inner in value if field.is_repeated else [value]:
                yield from fields_of(inner)


def other_value(field, old, chance):
    if field.type == FieldDescriptor.TYPE_STRING:
        return chance.choice(WORDS)
    if field.type == FieldDescriptor.TYPE_BYTES:
        return chance.randbytes(chance.randrange(5))
    if field.type == FieldDescriptor.TYPE_BOOL:
        return not old
    return chance.choice([old + 1, old - 1, chance.randrange(35), chance.choice(NUMBERS)])


def damage(message, field, chance):
    value = getattr(message, field.name)
    is_message = field.type == field.TYPE_MESSAGE
    if chance.random() < 0.1 or (is_message and not field.is_repeated):
        message.ClearField(field.name)
    elif not field.is_repeated:
        setattr(message, field.name, other_value(field, value, chance))
    elif chance.random() < 0.3:
        value.append(chance.choice(value))
    elif is_message or chance.random() < 0.3:
        del value[chance.randrange(len(value))]
    else:
        index = chance.randrange(len(value))
        value[index] = other_value(field, value[index], chance)


def damaged_copy(xla, proto, chance):
    while True:
        module = xla.HloModuleProto.FromString(proto)
        message, field = chance.choice(list(fields_of(module)))
        try:
            damage(message, field, chance)
        except (ValueError, TypeError):
            continue  # The field cannot hold that value.
        return field.full_name, module.SerializeToString()


def test_ten_thousand_modules_with_a_damaged_field(start, xla):
    daemon = start("--memory", "256MB")
    originals = [(modules.proto_of(function, *args), args) for function, args in PROGRAMS]
    chance, outcomes, faults = random.Random(1), collections.Counter(), []
    with daemon.connect(retry_seconds=0) as client:
        for number in range(10_000):
            proto, arguments = originals[number % len(originals)]
            field, module = damaged_copy(xla, proto, chance)
            try:
                client.compile(module).execute(*arguments, timeout=0.5)
                outcomes["OK"] += 1
            except hlod.Error as error:
                outcomes[error.code.name] += 1
                if error.code.name not in REFUSALS:
                    faults.append((number, field, str(error)))
        print(outcomes)
        assert not faults
        assert min(outcomes["OK"], outcomes["INVALID_ARGUMENT"]) > 500
        modules.check_add(client, 1)
