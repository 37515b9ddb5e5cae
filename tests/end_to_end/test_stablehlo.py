"""StableHLO in each of its forms, with XLA:CPU and SciPy as oracles."""

import grpc
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import hlod
from daemons import command
from stablehlo_forms import FUNCTIONS, X, chlo, control, forms_of


@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_form_gives_what_xla_does(client, function):
    wanted = jax.tree.leaves(jax.jit(function)(X))
    for name, form in forms_of(function).items():
        for ours, theirs in zip(client.compile(form).execute(X), wanted, strict=True):
            assert ours.numpy().dtype == theirs.dtype, name
            assert_allclose(
                *(np.asarray(x).astype(complex) for x in (ours.numpy(), theirs)),
                2e-5,
                2e-5,
                err_msg=name,
            )


def test_the_forms_of_a_module_share_a_cache_entry(start):
    with start().connect() as client:
        hits = [client.compile(form).from_cache for form in forms_of(control).values()]
    assert hits == [False] + [True] * (len(hits) - 1)


def test_damaged_bytecode_is_the_clients_fault(client):
    artifact = forms_of(chlo)["artifact"]
    for size in range(4, len(artifact), 37):
        with pytest.raises(hlod.Error, match=r"byte \d+: ") as error:
            client.compile(artifact[:size])
        assert error.value.code is grpc.StatusCode.INVALID_ARGUMENT


def test_the_commands_read_files(tmp_path, monkeypatch, daemon):
    monkeypatch.chdir(tmp_path)
    forms = forms_of(jnp.max)
    np.save("x.npy", X)
    (tmp_path / "a.mlirbc").write_bytes(forms["artifact"])
    (tmp_path / "b.mlir").write_text("// é\n" + forms["text"], "utf-16", newline="\r\n")
    for name in ["a.mlirbc", "b.mlir"]:
        assert command("run", name, "x.npy").stdout == "f32[] 3\n"
        assert "reduce(" in command("opt", name).stdout
        assert command("compile", name, "-o", "saved.hlod").returncode == 0
        assert command("run", "saved.hlod", "x.npy").stdout == "f32[] 3\n"
    for name in ["x.npy", "saved.hlod"]:
        (tmp_path / name).unlink()
    assert command("cache", "warm", ".", "--server", daemon.address).returncode == 0
    with daemon.connect() as client:
        assert client.compile(forms["generic"]).from_cache


def test_a_function_that_was_exported_with_symbolic_sizes(client):
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 6"), np.float32)
    exported = jax.export.export(jax.jit(lambda x: x.reshape(-1)[1:] / x.shape[0]))(shape)
    (result,) = client.compile(jax.jit(exported.call).lower(X)).execute(X)
    assert_array_equal(result.numpy(), X.reshape(-1)[1:] / 4)
    with pytest.raises(hlod.Error, match="argument 0 has a symbolic size"):
        client.compile(exported.mlir_module_serialized)


def apply(client, name, *arguments):
    dtype = {"float32": "f32", "float64": "f64", "float16": "f16"}[arguments[0].dtype.name]
    tensor = f"tensor<{arguments[0].size}x{dtype}>"
    names = [f"%x{i}" for i in range(len(arguments))]
    text = f"""func.func @main({", ".join(f"{x}: {tensor}" for x in names)}) -> {tensor} {{
      %y = chlo.{name} {", ".join(names)} : {", ".join([tensor] * len(names))} -> {tensor}
      return %y : {tensor} }}"""
    return client.compile(text).execute(*arguments)[0].numpy()


SPECIALS = [0, 1, 2, -1, np.inf, np.nan]
WIDE = np.concatenate([np.linspace(-20.3, 20.3, 300), np.geomspace(1e-6, 1e6, 100), SPECIALS])


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float64, 1e-12)])
@pytest.mark.parametrize(
    ("name", "oracle", "x", "floor"),
    [
        ("erfc", scipy.special.erfc, WIDE, 1e-30),
        ("erf_inv", scipy.special.erfinv, np.r_[np.linspace(-1, 1, 401), 1e-9, 2, np.nan], 0),
        ("lgamma", scipy.special.gammaln, WIDE, 1),
        ("digamma", scipy.special.digamma, WIDE[:-6], 1),
        ("bessel_i1e", scipy.special.i1e, WIDE, 0),
    ],
)
def test_special_functions(client, name, oracle, x, floor, dtype, tolerance):
    x = x.astype(dtype)
    assert_allclose(apply(client, name, x), oracle(x.astype(float)), tolerance, tolerance * floor)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float64, 1e-12)])
def test_zeta_and_polygamma(client, dtype, tolerance):
    grid = np.meshgrid([1, 1.01, 2, 3, 4.5, 20], [0.1, 1, 2.5, 30, 1e4])
    s, q = (each.reshape(-1).astype(dtype) for each in grid)
    assert_allclose(
        apply(client, "zeta", s, q), scipy.special.zeta(s.astype(float), q), tolerance, 1e-37
    )
    n = np.minimum(np.floor(s) - 1, 5)
    assert_allclose(
        apply(client, "polygamma", n, q),
        scipy.special.polygamma(n.astype(int), q.astype(float)),
        tolerance,
    )


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_next_after_is_exact(client, dtype):
    limits = np.finfo(dtype)
    values = np.array([0, 1, limits.tiny, limits.max, np.inf, np.nan], dtype)
    x, target = (each.reshape(-1) for each in np.meshgrid(*[np.r_[values, -values]] * 2))
    with np.errstate(all="ignore"):
        assert_array_equal(apply(client, "next_after", x, target), np.nextafter(x, target))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.complex64, 2e-6), (np.complex128, 4e-15)])
@pytest.mark.parametrize("name", ["arcsin", "arccos", "arcsinh", "arccosh", "arctan", "arctanh"])
def test_inverse_functions_over_the_complex_plane(client, name, dtype, tolerance):
    sizes = np.array([1e-25, 1e-5, 0.5, 1, 3, 1e5, 2e9, 1e25, np.finfo(dtype).max, np.inf])
    parts = np.stack(np.meshgrid(*[np.r_[sizes, -sizes]] * 2), -1).astype(np.finfo(dtype).dtype)
    z = parts.view(dtype).reshape(-1)
    with jax.enable_x64():
        ours = hlod.jit(getattr(jnp, name), client=client)(z).numpy()
    wanted = getattr(np, name)(z.astype(np.clongdouble)).astype(dtype)
    for part in np.real, np.imag:
        assert_allclose(part(ours), part(wanted), tolerance, np.finfo(dtype).tiny)
