"""Language models behind any OpenAI-compatible address."""

from claimc_runtime.models.client import ModelClient
from claimc_runtime.models.settings import Budget, Model, Price
from claimc_runtime.network.messages import Link

__all__ = ["Budget", "Link", "Model", "ModelClient", "Price"]
