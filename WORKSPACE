workspace(name = "hlod")

load("//tools/bazel:environment.bzl", "environment")

# Every library and tool, from the environment that ./dev installs.
environment(name = "env")

# Bazel's built-in rules load this, and would otherwise download it.
local_repository(
    name = "rules_cc",
    path = "tools/bazel/offline/rules_cc",
)
