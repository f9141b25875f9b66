"""The benchmarks are not run here, but must keep up with the names that they import."""

import importlib
import pkgutil

import pytest

import benchmarks

NAMES = [each.name for each in pkgutil.iter_modules(benchmarks.__path__) if each.name != "__main__"]


@pytest.mark.parametrize("name", NAMES)
def test_a_benchmark_can_be_imported(name):
    try:
        assert importlib.import_module(f"benchmarks.{name}").__doc__
    except ModuleNotFoundError as error:
        assert not error.name.startswith(("grasp_models", "benchmarks"))
        pytest.skip(f"needs {error.name}")
