"""The tests of the tools that platform mode has too."""

import runpy
from pathlib import Path

_tests = runpy.run_path(str(Path(__file__).parents[1] / "plugin/test_tools.py"))
globals().update({name: test for name, test in _tests.items() if name.startswith("test_")})
