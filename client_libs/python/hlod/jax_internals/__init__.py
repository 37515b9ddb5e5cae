"""Everything that the package needs of JAX's private names, which any release may change."""
