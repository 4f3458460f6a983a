"""`make release`: keep what this version writes and promises, for later ones to be tested on.

It needs TEST_POSTGRES_URL and `pg_dump`. All of the data is generated.
"""

import gzip
import json
import shutil
import subprocess
import sys
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import demur
from demur.model.bundle.storage import load_bundle, pack_bundle
from tests.databases import POSTGRES_URL, postgresql_database
from tests.drawn import plate, tiny_encoder, write_plates
from tests.released.history import live_through
from tests.released.manual import keep_manual
from tests.released.releases import BUNDLES, HERE, decide_pictures
from tests.released.surface import describe_surface
from tests.tables.generated import inspected_parts, scored_parts

# With no limit there is nothing to solve, so a better solver cannot change these answers.
POLICY = {"constraints": [], "costs": {"reject": 0.2, "extra_class": 0.15}}
ODD_PARTS = [{"width": "40"}, {"supplier": "west"}, {"width": None, "depth": None}]


def fitted():
    options = {"ignore": "serial", "segments": "shift", "keep_rows": True}
    model = demur.fit(inspected_parts(), "label", members=2, **options)
    return model, inspected_parts(2000, seed=1), ODD_PARTS


def scores():
    first, later = (scored_parts(2000, ("1", "2"), seed=seed)[0] for seed in (0, 1))
    for table in (first, later):
        table["shift"] = ["day", "night"] * 1000
    return demur.fit(first, "label", scores=True, segments="shift"), later, []


def rows_of(table, oddities):
    """Features and their true class. Every 25th row is made odd."""
    for index, features in enumerate(table.to_dict("records")):
        truth = features.pop("label")
        if oddities and index % 25 == 0:
            features |= oddities[index // 25 % len(oddities)]
        yield features, truth


def write(path, content):
    if not isinstance(content, bytes):
        content = f"{json.dumps(content, indent=1)}\n".encode()
    path.write_bytes(gzip.compress(content, mtime=0) if path.suffix == ".gz" else content)


def dump(url):
    """Plain statements, which any driver can run, less the comments and psql's own commands."""
    command = ["pg_dump", "--inserts", "--no-owner", "--no-privileges", "--dbname", url]
    lines = subprocess.check_output(command).splitlines(keepends=True)
    return b"".join(line for line in lines if not line.startswith((b"--", b"\\")))


def record_folds(folder, scratch):
    model = demur.fit(inspected_parts(600), "label", ignore="serial", members=1, folds=3)
    write_bundle(model, folder, scratch / "folds")
    write_answers(model, folder / "folds.json.gz", rows_of(inspected_parts(100, seed=1), ODD_PARTS))


def record_pictures(folder, scratch):
    parts, encoder = write_plates(scratch / "parts", 300), tiny_encoder(scratch / "tiny.onnx")
    model = demur.fit(parts, encoder=encoder, members=1)
    write_bundle(model, folder, scratch / "pictures")
    (shots := scratch / "shots").mkdir()
    for number in range(12):
        plate(number % 2, 1000 + number).save(shots / f"{number:02}.png")
    shutil.make_archive(folder / "shots", "zip", shots)
    decisions = decide_pictures(model.solve(POLICY), shots)
    answers = {"model": model.describe(), "policy": POLICY, "decisions": decisions}
    write(folder / "pictures.json.gz", answers)


def write_bundle(model, folder, path):
    model.save(path)
    write(folder / f"{path.name}.zip", pack_bundle(load_bundle(path)))


def write_answers(model, path, rows):
    """What the model decides for the first 100 rows."""
    features = [each for each, _ in islice(rows, 100)]
    decisions = list(map(model.solve(POLICY).decide_one, features))
    answers = {"model": model.describe(), "policy": POLICY, "features": features}
    write(path, answers | {"decisions": decisions})


def record(folder, scratch):
    record_folds(folder, scratch)
    record_pictures(folder, scratch)
    for backend, make in (("sqlite", fitted), ("postgresql", scores)):
        name, (model, *rows) = BUNDLES[backend], make()
        write_bundle(model, folder, bundle := scratch / name)
        write_answers(model, folder / f"{name}.json.gz", rows_of(*rows))
        if backend == "sqlite":
            answers = live_through(f"sqlite:///{scratch}/line.db", bundle, rows_of(*rows))
            write(folder / "sqlite.db.gz", (scratch / "line.db").read_bytes())
        else:
            with postgresql_database() as url:
                answers = live_through(url, bundle, rows_of(*rows))
                write(folder / "postgresql.sql.gz", dump(url))
        write(folder / f"{backend}.json.gz", answers)
    write(folder / "surface.json", describe_surface())
    shutil.copy(HERE.parents[1] / "docs/openapi.json", folder)


def main():
    release = HERE / demur.__version__
    if release.exists():
        sys.exit(f"{demur.__version__} is on record. Raise the version in pyproject.toml.")
    if not POSTGRES_URL:
        sys.exit("Set TEST_POSTGRES_URL to a server on which this user may create databases.")
    with TemporaryDirectory() as scratch:
        (folder := Path(scratch, "release")).mkdir()
        record(folder, Path(scratch))
        shutil.copytree(folder, release)
    keep_manual(HERE.parents[1], demur.__version__)


if __name__ == "__main__":
    main()
