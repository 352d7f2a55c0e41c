"""Language models behind any OpenAI-compatible address."""

from claimc_runtime.models.client import ModelClient
from claimc_runtime.models.settings import Model

__all__ = ["Model", "ModelClient"]
