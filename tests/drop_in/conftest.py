"""JAX programs in drop-in mode. tests/end_to_end/test_drop_in.py starts a process for them."""

import hlod

hlod.enable()
