"""Forwards the rules that Bazel's own C++ toolchain loads to their native forms."""

cc_binary = native.cc_binary
cc_library = native.cc_library
cc_toolchain = native.cc_toolchain
cc_toolchain_suite = native.cc_toolchain_suite
