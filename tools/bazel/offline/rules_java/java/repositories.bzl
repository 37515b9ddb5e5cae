"""Bazel's default WORKSPACE calls these. hlod has no Java, so they fetch nothing."""

# buildifier: disable=unnamed-macro
def rules_java_dependencies():
    pass

# buildifier: disable=unnamed-macro
def rules_java_toolchains():
    pass
