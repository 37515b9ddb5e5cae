"""Reads the descriptors of XLA's messages that jaxlib's shared libraries embed."""

import mmap
from pathlib import Path

import jaxlib
from google.protobuf import descriptor_pb2, message

FILES = ["xla/xla_data.proto", "xla/service/hlo.proto"]
LAST_FIELD = b"b\x06proto3"  # A serialized file starts with its name and ends with its syntax.


def find_file(library, name):
    start = library.find(b"\n" + bytes([len(name)]) + name.encode() + b"\x12\x03xla")
    if start < 0:
        return None
    end = start
    while True:
        end = library.find(LAST_FIELD, end) + len(LAST_FIELD)
        try:
            return descriptor_pb2.FileDescriptorProto.FromString(library[start:end])
        except message.DecodeError:
            continue


def read_files():
    for path in sorted(Path(jaxlib.__file__).parent.glob("*.so")):
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as library:
            files = [find_file(library, name) for name in FILES]
        if all(files):
            return files
    raise LookupError("no library of jaxlib holds XLA's descriptors")


def by_name(files):
    """The messages and enumerations of some files, under names without their package."""
    found = {}

    def add(prefix, messages, enums):
        found.update({prefix + each.name: each for each in [*messages, *enums]})
        for each in messages:
            add(f"{prefix}{each.name}.", each.nested_type, each.enum_type)

    for file in files:
        add("", file.message_type, file.enum_type)
    return found
