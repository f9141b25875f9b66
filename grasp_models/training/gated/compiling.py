"""Compiling for a short run. On a small table XLA would spend longer compiling than training."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import jax

# Together they take a third to a half of the time to compile, and give code that runs a third slower.
_OPTIONS = {
    "xla_cpu_use_fusion_emitters": False,
    "xla_cpu_parallel_codegen_split_count": 1,
    "xla_llvm_disable_expensive_passes": True,
    "xla_backend_optimization_level": 1,
}


def quick_jit(function: Callable[..., Any], **settings: Any) -> Callable[..., Any]:
    """As `jax.jit`, but compiled sooner and run slower."""

    @cache
    def jitted() -> Callable[..., Any]:
        return jax.jit(function, **_known_options(), **settings)

    return wraps(function)(lambda *arguments: jitted()(*arguments))


@cache
def _known_options() -> dict[str, Any]:
    """Nothing, for a JAX that does not have them: XLA's options come and go."""
    try:
        jax.jit(lambda x: x, compiler_options=_OPTIONS).lower(0.0).compile()
    except (TypeError, ValueError, RuntimeError):
        return {}
    return {"compiler_options": _OPTIONS}
