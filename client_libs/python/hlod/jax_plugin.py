"""The entry point through which JAX finds the PJRT plugin. docs/jax.md is the guide."""

import logging
import os

from hlod import errors, forks, native

_SUPPORTED = "JAX 0.10.2 to 0.12.2"
_OFF = ("", "0", "false", "no", "off")

_log = logging.getLogger("hlod")
_is_drop_in = False


def enable() -> None:
    """Makes hlod JAX's `cpu` platform, as HLOD=1 does. Call it before JAX first uses a device."""
    global _is_drop_in
    if _is_drop_in:
        return
    try:
        from hlod import jax_hooks
        from hlod.jax_internals import platforms

        if platforms.has_started():
            raise errors.invalid("hlod.enable() must come before JAX first uses a device")
        jax_hooks.install()
        platforms.replace_cpu(native.PATH)
    except (ImportError, AttributeError, KeyError, TypeError) as error:
        raise errors.invalid(
            f"hlod supports {_SUPPORTED}, and cannot take the place of this one's CPU: {error!r}"
        ) from error
    _is_drop_in = True


def initialize() -> None:
    """JAX calls this before it starts its platforms. It does nothing unless a mode is on."""
    import jax

    names = (jax.config.values["jax_platforms"] or "").split(",")
    switch = os.environ.get("HLOD")
    if (switch or "").strip().lower() not in _OFF:
        try:
            enable()
        except Exception as error:
            # JAX would only log it, and go on with XLA. It stops at a platform that it lacks.
            jax.config.update("jax_platforms", f"HLOD=1: {error}".replace(",", ";"))
            return
    if "hlod" in names:
        from hlod import jax_hooks
        from hlod.jax_internals import platforms

        if "cpu" not in names:  # JAX puts the arguments of host callbacks there.
            jax.config.update("jax_platforms", ",".join([*names, "cpu"]))
        jax_hooks.install()
        platforms.register_plugin(native.PATH)
    elif (
        os.environ.get("HLOD_SERVER")
        and switch is None
        and not (_is_drop_in or forks.open_channels)
    ):
        _log.warning("HLOD_SERVER is set, but JAX runs on XLA: set HLOD=1 to use hlod, or HLOD=0.")
