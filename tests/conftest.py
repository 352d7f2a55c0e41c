import os
import signal
from collections import deque

import pytest
from hypothesis import HealthCheck, settings

from claimc_runtime.core import redaction

os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")

# Under `nohup` or `&` these are ignored, and so they would be in the commands that tests interrupt.
for number in signal.SIGINT, signal.SIGHUP:
    if signal.getsignal(number) is signal.SIG_IGN:
        signal.signal(number, lambda *_: None)  # A handler, unlike SIG_IGN, is not inherited.

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def nothing_concealed(monkeypatch):
    """A concealed value lasts for the process, and would change what later tests print."""
    monkeypatch.setattr(redaction, "_concealed", {})
    monkeypatch.setattr(redaction, "_newest_credentials", deque())
    monkeypatch.setattr(redaction, "_older_credentials", {})
    monkeypatch.setattr(redaction, "_older_names", set())


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


def pytest_runtest_setup(item):
    for marker, variable in ("model", "CLAIMC_TEST_BASE_URL"), ("tool_model", "CLAIMC_TEST_TOOLS"):
        if item.get_closest_marker(marker) and not os.environ.get(variable):
            pytest.skip(f"needs a real model: set {variable} and CLAIMC_TEST_MODEL")


def pytest_sessionfinish(session):
    """Where everything is installed, a skip means that a test silently stopped running."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CLAIMC_TEST_ALL") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("CLAIMC_TEST_ALL is set, so no test may skip", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
