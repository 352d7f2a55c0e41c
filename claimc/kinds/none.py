"""`kind: none`: only each task's own attacks."""

from claimc.kinds import BuiltOptimizer, Kind
from claimc_runtime.optimizers.attacks import NoAttacks

NONE = Kind(
    "Only each task's own attacks.",
    lambda entry, catalog: BuiltOptimizer(NoAttacks),
    source=["claimc_runtime.optimizers"],
)
