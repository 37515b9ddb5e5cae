"""Makes it safe to import grpc after jax. The package imports this first.

conda-forge's grpcio and jaxlib share one Abseil, which aborts the process if its logging is set up
twice. jaxlib looks before it does so, and grpcio does not.
"""

import os
import sys

if "jaxlib" in sys.modules:
    os.environ.setdefault("GRPC_PYTHON_DISABLE_ABSL_INIT_LOG", "1")
