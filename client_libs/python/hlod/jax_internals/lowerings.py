"""The lowering rules of the platform `hlod`."""

import functools
from typing import Any

import jax
import jax.interpreters.mlir
import numpy as np
from jax._src import xla_bridge
from jax._src.interpreters import mlir
from jax._src.lax import linalg

from hlod.jax_internals import host_callbacks

PLATFORM = "hlod"

# The primitives for which hlod takes what JAX emits for a CPU. Some are defined by later imports.
_AS_ON_A_CPU = {"check", "debug_callback", "debug_print", "spsolve"}
_LINEAR_ALGEBRA = [
    linalg.cholesky_p, linalg.eig_p, linalg.eigh_p, linalg.geqp3_p, linalg.geqrf_p,
    linalg.hessenberg_p, linalg.householder_product_p, linalg.lu_p, linalg.ormqr_p, linalg.schur_p,
    linalg.svd_p, linalg.triangular_solve_p, linalg.tridiagonal_p, linalg.tridiagonal_solve_p,
]  # fmt: skip


class _Rules(dict[Any, Any]):
    def __contains__(self, primitive: Any) -> bool:
        return super().__contains__(primitive) or primitive.name in _AS_ON_A_CPU

    def __missing__(self, primitive: Any) -> Any:
        return mlir._platform_specific_lowerings["cpu"][primitive]

    def get(self, primitive: Any, default: Any = None) -> Any:
        return self[primitive] if primitive in self else default  # noqa: SIM401


@functools.cache
def add_lowerings() -> None:
    """Adds rules for the primitives that JAX lowers only for the platforms that it knows."""
    xla_bridge._nonexperimental_plugins.add(PLATFORM)  # This also makes the name a known one.
    rules = mlir._platform_specific_lowerings
    rules[PLATFORM] = _Rules(rules[PLATFORM])
    for primitive in _LINEAR_ALGEBRA:
        rule = functools.partial(_call_lapack, primitive, rules["cpu"][primitive].rule)
        mlir.register_lowering(primitive, rule, PLATFORM)
    host_callbacks.lower_for(PLATFORM)


def _call_lapack(primitive: Any, rule: Any, context: Any, *operands: Any, **options: Any) -> Any:
    """The CPU's rule, with narrow floats, any algorithm and a subset of the spectrum added."""
    if options.get("algorithm") is not linalg.SvdAlgorithm.QR and "algorithm" in options:
        options["algorithm"] = None
    subset = options.get("subset_by_index")
    dtype = context.avals_in[0].dtype
    is_narrow = jax.numpy.issubdtype(dtype, np.floating) and dtype.itemsize < 4
    if subset is None and not is_narrow:
        return rule(context, *operands, **options)

    def in_full(*arrays: Any) -> list[Any]:
        narrow = arrays[0].dtype if is_narrow else None
        wide = [x.astype(np.float32) if x.dtype == narrow else x for x in arrays]
        results = jax.tree.leaves(
            primitive.bind(*wide, **options | ({"subset_by_index": None} if subset else {}))
        )
        if subset:  # That is the last axis of all but the last of an SVD's three results.
            kept = slice(*subset)
            for i, (x, wanted) in enumerate(zip(results, context.avals_out, strict=True)):
                if x.shape != wanted.shape:
                    results[i] = x[..., kept, :] if i == 2 else x[..., kept]
        return [x.astype(y.dtype) for x, y in zip(results, context.avals_out, strict=True)]

    return mlir.lower_fun(in_full, multiple_results=True)(context, *operands)
