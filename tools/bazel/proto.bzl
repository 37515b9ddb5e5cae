"""Runs protoc. Every .proto file is named from the top of the repository."""

_PROTOC = "$(location @env//:protoc) -I ."

def _library(name, stem, deps):
    native.cc_library(
        name = name,
        srcs = [stem + ".cc"],
        hdrs = [stem + ".h"],
        copts = ["-w"],
        deps = deps,
    )

def cc_proto(name, src, imports = [], grpc = None):
    """Builds the C++ messages of one .proto file.

    Args:
      name: The library's name.
      src: The .proto file.
      imports: The cc_proto libraries of the files that it imports, in this package.
      grpc: If set, the name of a second library with its services.
    """
    stem = src.removesuffix(".proto")
    stems = [stem + ".pb"] + ([stem + ".grpc.pb"] if grpc else [])
    plugin = " --grpc_out=$(BINDIR) --plugin=protoc-gen-grpc=$(location @env//:grpc_cpp_plugin)"
    native.filegroup(name = name + "_files", srcs = [src] + [i + "_files" for i in imports])
    native.genrule(
        name = name + "_generate",
        srcs = [src] + [i + "_files" for i in imports],
        outs = [s + suffix for s in stems for suffix in (".h", ".cc")],
        cmd = "{} --cpp_out=$(BINDIR){} $(location {})".format(_PROTOC, plugin if grpc else "", src),
        tools = ["@env//:protoc", "@env//:grpc_cpp_plugin"],
    )
    _library(name, stems[0], imports + ["@env//:protobuf"])
    if grpc:
        _library(grpc, stems[1], [name, "@env//:grpc"])

def py_proto(name, srcs, folder):
    """Generates typed Python modules that import each other from within their own package.

    Args:
      name: The rule's name.
      srcs: Labels of .proto files in //protos, with all that they import.
      folder: The package that receives the modules, relative to this BUILD file.
    """
    stems = [Label(src).name.removesuffix(".proto") for src in srcs]
    native.genrule(
        name = name,
        srcs = srcs,
        outs = ["{}/{}_pb2.{}".format(folder, s, e) for s in stems for e in ("py", "pyi")],
        cmd = """
            generated=$$(mktemp -d)
            {} --python_out=$$generated --pyi_out=$$generated $(SRCS)
            for file in $(OUTS); do
              sed 's/^from protos import/from . import/' $$generated/protos/$${{file##*/}} >$$file
            done
            rm -r $$generated""".format(_PROTOC),
        tools = ["@env//:protoc"],
    )
