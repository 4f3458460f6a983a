"""The lock file, and as much of the images as can be tried without a Docker engine."""

import re
import shlex
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import PathDistribution

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from demur.cli.main import main
from demur.settings import Settings
from tests import images
from tests.images import ROOT
from tests.servers import forked


@pytest.fixture(scope="module")
def pins():
    lines = (ROOT / "requirements.lock").read_text().splitlines()
    return [line for line in lines if not line.startswith("#")]


@pytest.fixture(scope="module")
def services():
    return yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


@pytest.fixture(scope="module")
def stages():
    return images.stages()


@pytest.fixture(scope="module")
def wheel(stages, tmp_path_factory):
    """Built from no more than the Dockerfile copies and .dockerignore admits."""
    folder = tmp_path_factory.mktemp("source")
    images.copy_sources(stages["build"], folder)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run(build, cwd=folder, check=True, timeout=120)
    [path] = (folder / "dist").iterdir()
    with zipfile.ZipFile(path) as archive:
        archive.extractall(folder / "installed")
    return PathDistribution(*(folder / "installed").glob("*.dist-info"))


def test_the_lock_holds_plain_pins_only(pins):
    assert [pin for pin in pins if not re.fullmatch(r"[a-z0-9-]+==[0-9][a-z0-9.]*", pin)] == []


def test_the_lock_meets_every_requirement(pins):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    locked = [each for extra in extras.values() for each in extra]
    versions = dict(pin.split("==") for pin in pins)
    for wanted in map(Requirement, project["dependencies"] + locked):
        version = versions.get(canonicalize_name(wanted.name))
        assert version and version in wanted.specifier, f"Run `make lock`, for {wanted}."


def test_the_images_wheel_holds_every_file_of_the_package(wheel):
    for source, target in (("app/demur", "demur"), ("migrations", "demur/migrations")):
        files = [path for path in (ROOT / source).rglob("[!.]*.*") if path.suffix != ".pyc"]
        wanted = {f"{target}/{path.relative_to(ROOT / source)}" for path in files}
        assert wanted and wanted - set(map(str, wheel.files)) == set()


@pytest.mark.parametrize(
    "path", [".env", ".git/config", "demur.db", "parts.csv", "models/line/manifest.json"]
)
def test_no_data_or_secret_reaches_a_build(path):
    assert not images.is_admitted(path)


def test_both_images_have_pictures_and_mqtt_and_only_the_one_that_fits_has_torch(stages, wheel):
    def installed(image):
        [copy] = [each for each in images.arguments(image, "COPY") if each.startswith("--from=")]
        builder = stages[copy.split()[0].removeprefix("--from=")]
        words = [word for run in images.arguments(builder, "RUN") for word in shlex.split(run)]
        extras = {"", *(extra for word in words for extra in re.findall(r"\w+(?=[],])", word))}
        return set(words) | {
            each.name
            for each in map(Requirement, wheel.requires)
            if not each.marker or any(each.marker.evaluate({"extra": extra}) for extra in extras)
        }

    *_, default = stages.values()
    assert "torch" in installed(stages["train"]) - installed(default)
    assert {"onnxruntime", "paho-mqtt"} <= installed(stages["train"]) & installed(default)


def test_the_default_image_serves_and_its_health_check_can_tell(
    stages, wheel, bundle_dir, tmp_path
):
    *_, image = stages.values()
    program, *words = images.command(image, "ENTRYPOINT") + images.command(image, "CMD")
    assert wheel.entry_points[program].load() is main
    line = {"DEMUR_MODEL": str(bundle_dir), "DEMUR_DB": f"sqlite:///{tmp_path}/demur.db"}
    settings = {name: value for name, value in images.variables(image).items() if name != "PATH"}
    with forked(*words, env=settings | line | {"DEMUR_HOST": "127.0.0.1"}) as server:
        assert images.is_healthy(server)
    assert not images.is_healthy(server)


@pytest.mark.parametrize("image", ["serve", "train"])
def test_images_do_not_run_as_root(stages, image):
    user, _group = images.arguments(stages[image], "USER")[-1].split(":")
    assert int(user) > 0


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
                assert images.arguments(stages[awaited["build"]["target"]], "HEALTHCHECK")


def test_only_the_proxy_is_published(services):
    assert [name for name, service in services.items() if "ports" in service] == ["proxy"]


def test_the_database_has_no_default_password(services):
    """Any user of the host can reach a container's port, published or not."""
    uses = re.findall(r"\$\{POSTGRES_PASSWORD(..)", str(services))
    assert set(uses) == {":?"} and "${" in services["db"]["environment"]["POSTGRES_PASSWORD"]
