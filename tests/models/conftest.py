import pytest

from claimc_runtime.core import redaction


@pytest.fixture(autouse=True)
def nothing_concealed(monkeypatch):
    monkeypatch.setattr(redaction, "_concealed", {})
