import importlib
import itertools
import os
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import jax
import numpy as np
import pytest

import hlod
from daemons import FLEET_KEY, Daemon
from servers import CREDENTIALS, Store

# A shell's background job ignores Ctrl-C, and so would the clients that we start.
signal.signal(signal.SIGINT, signal.default_int_handler)

for variable in ["SERVER", "TOKEN", "TLS", "TLS_CA", "TLS_CERT", "TLS_KEY", "EXECUTE", "DEVICES"]:
    os.environ.pop(f"HLOD_{variable}", None)
os.environ.pop("HLOD_CPU_DEVICES", None)
for variable in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[variable]
os.environ["no_proxy"] = "127.0.0.1"


def check_ended_well(daemons):
    codes = [each.stop() for each in daemons]
    for each, code in zip(daemons, codes, strict=True):
        reports = "".join(line for line in each.log if not line.startswith("{"))
        assert not reports, reports  # Of a crash or a sanitizer.
        assert code in (0, -signal.SIGKILL, -signal.SIGINT), each.log[-30:]


@pytest.fixture(scope="session")
def daemon(tmp_path_factory):
    """For tests that leave a daemon as they found it."""
    shared = Daemon(tmp_path_factory.mktemp("cache"))
    yield shared
    check_ended_well([shared])


@pytest.fixture(params=["shortcut", "grpc"])
def shortcut(request):
    return request.param == "shortcut"


@pytest.fixture
def client(daemon):
    with daemon.connect() as connected:
        yield connected


@pytest.fixture
def run(client):
    """Calls a JAX function on the daemon, with 64-bit types."""

    def call(function, *arguments, target="cpu"):
        with jax.enable_x64(True):
            results = hlod.jit(function, client=client, target=target)(*arguments)
        return jax.tree.map(np.asarray, results)

    return call


@pytest.fixture(params=["cpu", "cuda-sim", "interpreter"])
def target(request):
    return request.param


@pytest.fixture
def start(tmp_path):
    """Starts daemons of the test's own, which share a cache folder."""
    started = []

    def start_one(*flags, cache=tmp_path / "cache", **options):
        started.append(Daemon(cache, *flags, **options))
        return started[-1]

    yield start_one
    check_ended_well(started)


@pytest.fixture(scope="session")
def pem(tmp_path_factory):
    """A folder with an authority, its `server` and `carol`, and a self-signed `stranger`."""
    folder = tmp_path_factory.mktemp("pem")
    signed = "-CA authority.crt -CAkey authority.key -addext basicConstraints=CA:false"
    for name, more in [
        ("authority", ""),
        ("stranger", ""),
        ("server", signed + " -addext subjectAltName=IP:127.0.0.1,DNS:hlod.test"),
        ("carol", signed),
    ]:
        line = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        line += f" -subj /CN={name} -keyout {name}.key -out {name}.crt {more}"
        subprocess.run(line.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("store")) as started:
        yield started


@pytest.fixture
def prefix():
    """The test's own place in the store."""
    return f"hlod/{uuid.uuid4()}"


@pytest.fixture
def start_node(start, store, prefix, tmp_path):
    """Starts daemons with empty disks, which share a cache in the store."""
    (tmp_path / "fleet-key").write_text(FLEET_KEY)
    fleet = ["--shared-cache", f"s3://{prefix}", "--fleet-key", tmp_path / "fleet-key"]
    fleet += ["--s3-endpoint", store.url, "--s3-seconds", 60, "--workers", 1, "--drain-seconds", 1]
    caches = (tmp_path / f"cache{number}" for number in itertools.count())
    return lambda *flags, variables=CREDENTIALS: start(
        *fleet, *flags, cache=next(caches), variables=variables
    )


@pytest.fixture
def python():
    """Runs scripts as clients in processes of their own."""
    started = []

    def run(daemon, script):
        preamble = "import hlod, modules, numpy as np, time; client = hlod.connect()\n"
        process = subprocess.Popen(
            [sys.executable, "-u", "-c", preamble + script],
            env=daemon.environment(),
            cwd=Path(__file__).parent,
            stdout=subprocess.PIPE,
            text=True,
        )
        started.append(process)
        return process

    yield run
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture(scope="session")
def xla(tmp_path_factory):
    """The messages of protos/hlo.proto."""
    folder = tmp_path_factory.mktemp("protos")
    protos = Path(__file__).parents[2] / "protos"
    subprocess.run(["protoc", "-I", protos, "--python_out", folder, "hlo.proto"], check=True)
    sys.path.append(str(folder))
    return importlib.import_module("hlo_pb2")
