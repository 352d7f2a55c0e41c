"""The bridge to the superred framework, in both directions. It needs `claimc[superred]`."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if find_spec("superred") is None:
    raise ModuleNotFoundError(
        'superred is not installed; add it with: pip install "claimc[superred]"', name="superred"
    )

# superred imports LiteLLM, which would otherwise download a price list as it is imported.
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")

if TYPE_CHECKING:
    from claimc_runtime.superred.claims import fingerprint, to_superred
    from claimc_runtime.superred.optimizer import adopt_optimizer
    from claimc_runtime.superred.tags import adopt_scope
    from claimc_runtime.superred.target import adopt_target

__all__ = ["adopt_optimizer", "adopt_scope", "adopt_target", "fingerprint", "to_superred"]

_LAZY = {
    "adopt_optimizer": "optimizer",
    "adopt_scope": "tags",
    "adopt_target": "target",
    "fingerprint": "claims",
    "to_superred": "claims",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
