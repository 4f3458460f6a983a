import sys

import pytest

from demur.cli.main import main
from tests.servers import free_port


@pytest.fixture
def demur(monkeypatch, capsys, tmp_path):
    """Runs a command in an empty folder, and gives its status, output and messages."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DEMUR_PORT", str(free_port()))
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: pytest.fail("It went on to serve."))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["demur", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
