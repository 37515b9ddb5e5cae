"""The messages of protos/, which the build generates here."""
