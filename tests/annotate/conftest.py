import pytest


@pytest.fixture(autouse=True)
def no_configuration(monkeypatch, tmp_path):
    """The tests see only the configuration that they write."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PERF_CONFIG_NOSYSTEM", "1")
    for name in ("PERF_CONFIG", "XDG_CONFIG_HOME", "DEBUGINFOD_URLS"):
        monkeypatch.delenv(name, raising=False)
