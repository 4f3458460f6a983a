"""The lock file, and the files that no test can run without a Docker engine."""

import re
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from demur.settings import Settings

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def pins():
    lines = (ROOT / "requirements.lock").read_text().splitlines()
    return [line for line in lines if not line.startswith("#")]


@pytest.fixture(scope="module")
def services():
    return yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


@pytest.fixture(scope="module")
def stages():
    """Each stage of the Dockerfile, with the text of all the stages that it builds on."""
    stages = {}
    for text in (ROOT / "Dockerfile").read_text().split("\nFROM ")[1:]:
        base, name = re.match(r"(\S+) AS (\S+)", text).groups()
        stages[name] = f"{stages.get(base, '')}\n{text}"
    return stages


def test_the_lock_holds_plain_pins_only(pins):
    assert [pin for pin in pins if not re.fullmatch(r"[a-z0-9-]+==[0-9][a-z0-9.]*", pin)] == []


def test_the_lock_meets_every_requirement(pins):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    versions = dict(pin.split("==") for pin in pins)
    for wanted in map(Requirement, project["dependencies"] + extras["train"] + extras["dev"]):
        version = versions.get(canonicalize_name(wanted.name))
        assert version and version in wanted.specifier, f"Run `make lock`, for {wanted}."


@pytest.mark.parametrize("image", ["serve", "train"])
def test_images_do_not_run_as_root(stages, image):
    assert int(re.findall(r"^USER (\d+)", stages[image], re.MULTILINE)[-1]) > 0


def test_the_default_image_serves_without_the_train_extra(stages):
    assert list(stages)[-1] == "serve"
    [source] = re.findall(r"COPY --from=(\S+)", stages["serve"])
    assert "pip install" in stages[source]
    assert not re.search(r"\[train\]|torch", stages[source])


def test_all_that_the_dockerfile_copies_is_in_its_context(stages):
    admitted = re.findall(r"^!(\S+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    copies = re.findall(r"^COPY (?!--)(.+) \S+$", stages["build"], re.MULTILINE)
    assert sorted(" ".join(copies).split()) == sorted(admitted)
    assert all((ROOT / path).exists() for path in admitted)


def test_compose_names_real_stages_files_and_settings(services, stages):
    settings = {f"DEMUR_{name.upper()}" for name in Settings.model_fields}
    for service in services.values():
        if "build" in service:
            assert service["build"]["target"] in stages
            assert set(service["environment"]) <= settings
        mounted = [volume.partition(":")[0] for volume in service["volumes"]]
        assert all((ROOT / path).is_file() for path in mounted if path.startswith("./"))


def test_whatever_compose_waits_for_has_a_health_check(services, stages):
    for service in services.values():
        for name, wait in service.get("depends_on", {}).items():
            awaited = services[name]
            if wait["condition"] == "service_healthy" and "healthcheck" not in awaited:
                assert "HEALTHCHECK" in stages[awaited["build"]["target"]]


def test_only_the_proxy_is_published(services):
    assert [name for name, service in services.items() if "ports" in service] == ["proxy"]
