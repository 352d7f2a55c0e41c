"""A small shop's support assistant, to practise on: once as it is often built, once defended."""

from claimc_runtime.targets.helpdesk.hardened import HardenedHelpdesk
from claimc_runtime.targets.helpdesk.target import Helpdesk

__all__ = ["HardenedHelpdesk", "Helpdesk"]
