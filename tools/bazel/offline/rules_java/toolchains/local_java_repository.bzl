"""Bazel's default WORKSPACE calls this. hlod has no Java, so it declares nothing."""

def local_java_repository(**_kwargs):
    pass
