"""Follows a page as its reader would: in a shell, in Python, and against a real server."""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, chdir, closing, contextmanager
from datetime import UTC, datetime
from itertools import zip_longest
from pathlib import Path

import pytest

import demur
from tests.docs.pages import Block, blocks
from tests.released.releases import lost
from tests.servers import environment, forked, free_port

_CURL = """curl() { command curl --silent --show-error --fail-with-body --noproxy '*' "$@"; }\n"""
_HTTP_ERROR = 22  # curl's exit status.
_ADDRESS = re.compile(r"(localhost|127\.0\.0\.1):8000")
_RECEIVER_PORT = re.compile(r"""(?<=127\.0\.0\.1:)9000|(?<="127\.0\.0\.1", )9000""")
_MODEL_ID = re.compile(r"\b[0-9a-f]{12}\b")
_EXPORT_END = re.compile(r"until=[\w:-]+")
_DRIFT = 0.25  # The share by which another processor may move a rate that a page shows.


class Reader:
    """Lines in `done` have been run in this folder already, and would only make the same files."""

    def __init__(self, done):
        self._done = done
        self._serving = ExitStack()
        self._server = None
        self._names = {}
        self._receiver_port = str(free_port())

    def follow(self, page):
        found = blocks(page)
        for block, after in zip_longest(found, found[1:], fillvalue=Block("", "")):
            if not block.runs:
                continue
            text = self._localised(block.text)
            if block.kind == "python":
                exec(text, self._names)
            else:
                _check(self._shell(text), after)

    def server(self):
        """The one that the page started, or else the walk-through's."""
        return self._server or self._serve()

    def close(self):
        self._serving.close()

    def _serve(self, *arguments):
        self.close()
        self._server = self._serving.enter_context(forked("serve", *arguments))
        return self._server

    def _localised(self, text):
        """With the port, the model and the end of an export that this reader would write."""
        text = _EXPORT_END.sub(f"until={datetime.now(UTC):%FT%T.%f}Z", text)
        text = _MODEL_ID.sub(lambda _: demur.load("models/parts").id, text)
        text = _RECEIVER_PORT.sub(self._receiver_port, text)
        return _ADDRESS.sub(lambda _: f"127.0.0.1:{self.server().port}", text)

    def _shell(self, text):
        lines = [line for line in text.splitlines() if _command(line) not in self._done]
        serves = lines and lines[-1].startswith("demur serve") and lines.pop()
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        ended = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", _CURL + "\n".join(lines)],
            env=environment(PATH=path),
            capture_output=True,
            text=True,
            timeout=600,
        )
        if serves and ended.returncode == 0:
            self._serve(*shlex.split(serves)[2:])
        return ended


@contextmanager
def reading_in(folder, done=()):
    with chdir(folder), closing(Reader(done)) as reader:
        yield reader


def _about(number):
    return pytest.approx(float(number), rel=_DRIFT)


def _command(line):
    return line.partition("  #")[0].strip()


def _check(ended, after):
    """The commands succeeded, unless the page shows a problem, and printed what it shows."""
    shown = json.loads(after.text, parse_float=_about) if after.kind == "json answer" else {}
    status = _HTTP_ERROR if "code" in shown else 0
    assert ended.returncode == status, f"{ended.args[-1]}\n{ended.stdout[-2000:]}\n{ended.stderr}"
    if shown:
        answer = json.loads(ended.stdout)
        if answer.get("audit"):  # Drawn at random, and then held whatever it is.
            shown.pop("hold", None)
        assert list(lost(shown, answer)) == []
    if after.kind == "text answer":
        printed = {"", *ended.stdout.splitlines()}
        assert [line for line in after.text.splitlines() if line not in printed] == []
