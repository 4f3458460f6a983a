"""Reads the Dockerfile, and does what it says of files, where there is no Docker engine."""

import json
import shlex
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from tests.servers import free_port

ROOT = Path(__file__).parents[1]


def stages():
    """The (instruction, argument) pairs of each stage, after those of the stage that it is from."""
    found, steps = {}, []
    for line in (ROOT / "Dockerfile").read_text().replace("\\\n", " ").splitlines():
        instruction, _, argument = line.partition(" ")
        if instruction == "FROM":
            base, _, name = argument.split()
            steps = found[name] = list(found.get(base, []))
        elif instruction.isupper():
            steps.append((instruction, argument))
    return found


def arguments(stage, instruction):
    return [argument for name, argument in stage if name == instruction]


def command(stage, instruction):
    """The words of the last such instruction, which is in JSON form."""
    argument = arguments(stage, instruction)[-1]
    return json.loads(argument[argument.index("[") :])


def variables(stage):
    words = [word for argument in arguments(stage, "ENV") for word in shlex.split(argument)]
    return dict(word.split("=", 1) for word in words)


def is_admitted(path):
    return not _ignored().match_file(path)


@cache
def _ignored():
    """Docker's patterns are git's, each held to the top folder."""
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    patterns = [line for line in lines if line and not line.startswith("#")]
    held = [f"!/{each[1:]}" if each.startswith("!") else f"/{each}" for each in patterns]
    return GitIgnoreSpec.from_lines(held)


def copy_sources(stage, folder):
    """Carry out the stage's COPY instructions, with `folder` for its working folder."""

    def left_out(parent, names):
        return [name for name in names if not is_admitted(Path(parent, name).relative_to(ROOT))]

    for *sources, target in map(shlex.split, arguments(stage, "COPY")):
        for source in sources:
            assert is_admitted(source), f".dockerignore keeps {source} from the build."
            if (ROOT / source).is_dir():
                shutil.copytree(ROOT / source, folder / target, ignore=left_out)
            else:
                shutil.copy(ROOT / source, folder / target)


def is_healthy(server):
    """By the serving image's own health check."""
    _python, *words = command(stages()["serve"], "HEALTHCHECK")
    # Docker passes a company's proxy on to each container. Nothing listens at this one.
    env = {"DEMUR_PORT": str(server.port), "http_proxy": f"http://127.0.0.1:{free_port()}"}
    return not subprocess.run([sys.executable, *words], env=env, capture_output=True).returncode
