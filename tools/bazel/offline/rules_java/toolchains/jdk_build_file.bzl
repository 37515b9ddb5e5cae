"""Bazel's default WORKSPACE loads this."""

JDK_BUILD_TEMPLATE = ""
