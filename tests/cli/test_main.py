import json
import re
import socket
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from msgspec.msgpack import encode

from demur import __version__
from demur.ledger.engine.database import Database
from demur.ledger.schema import decisions
from demur.service.active import Active
from demur.service.predict.decider import Decider
from demur.service.predict.requests import DecisionRequest, Item
from demur.service.startup import prepare
from demur.settings import Settings
from tests.lines import IMPOSSIBLE, ROW, limits


def test_version(demur):
    assert demur("--version") == (0, f"demur {__version__}\n", "")


def test_solve_prints_what_a_put_would_answer(demur, bundle_dir, model):
    Path("policy.json").write_text(json.dumps(limits(0.1)))
    status, output, _ = demur("solve", bundle_dir, "--constraints", "policy.json")
    answer = json.loads(output)
    assert (status, answer["model"]) == (0, model.id)
    assert answer["result"]["constraints"][0]["bound"] <= 0.1


def test_solve_prints_a_refusal_and_fails(demur, bundle_dir):
    Path("policy.json").write_text(json.dumps(IMPOSSIBLE))
    status, output, message = demur("solve", bundle_dir, "--constraints", "policy.json")
    assert (status, json.loads(output)["code"]) == (1, "infeasible")
    assert json.loads(output)["detail"] in message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["serve"], "holds no model"),
        (["serve", "absent"], "absent"),
        (["serve", "--host", "0.0.0.0"], "--no-auth"),
        (["replay", "1"], "holds no line"),
        (["deploy", "model"], "holds no line"),
        (["keys", "list"], "holds no line"),
        (["keys", "create", "\n", "--role", "read"], "printable"),
        (["prune", "--before", "last year"], "2026-03-02"),
        (["serve", "--workers", "0"], "DEMUR_WORKERS"),
        (["serve", "--db", "line.db"], "sqlite:///FILE"),
        (["solve", "model", "--constraints", "absent.json"], "Cannot read absent.json"),
        (["solve", "model", "--constraints", "\x1b[2J"], "Cannot read \\x1b[2J"),
    ],
)
def test_a_mistake_ends_in_a_message(demur, arguments, cause):
    status, _, message = demur(*arguments)
    assert status == 1
    assert cause in message


def test_a_port_in_use_is_named_before_anything_is_stored(demur, bundle_dir):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, message = demur("serve", bundle_dir, "--port", taken.getsockname()[1])
    assert (status, list(Path().iterdir())) == (1, [])
    assert "--port" in message


def test_keys_are_made_listed_and_revoked(demur):
    status, key, _ = demur("keys", "create", "[b]ann", "--role", "review")
    assert (status, len(key.split())) == (0, 1)
    assert "already" in demur("keys", "create", "[b]ann", "--role", "read")[2]
    assert "No key named 'bob'" in demur("keys", "revoke", "bob")[2]
    assert "the last key" in demur("keys", "revoke", "[b]ann")[2]
    assert demur("keys", "create", "[b]ann", "--role", "read")[1] != key
    assert re.fullmatch(
        r"\[b]ann +review +created \S+ +revoked \S+\n\[b]ann +read +created \S+\n",
        demur("keys", "list")[1],
    )


@pytest.fixture
def line(demur, bundle_dir):
    """The default database, with one decision in it."""
    prepare(Settings(model=bundle_dir))
    with closing(Database(Settings().db)) as database:
        Decider(database, Active(database)).decide(
            [DecisionRequest([Item(ROW["features"])], "single")]
        )
        yield database


def test_deploy_says_what_it_would_do_and_what_it_did(demur, line, mixed_bundle_dir, model):
    assert "--force" in demur("deploy", mixed_bundle_dir)[2]
    assert "never served" in demur("deploy", "0123456789ab")[2]
    assert "Nothing has changed" in demur("deploy", mixed_bundle_dir, "--force", "--dry-run")[1]
    Path("policy.json").write_text(json.dumps(limits(0.3)))
    status, output, _ = demur("deploy", mixed_bundle_dir, "--force", "--constraints", "policy.json")
    assert status == 0
    assert re.search(f"Revision 2 .*30%.*demur deploy {model.id}", output, re.DOTALL)


def test_replay_fails_on_another_answer(demur, line):
    status, output, _ = demur("replay", 1)
    assert (status, json.loads(output)["matches"]) == (0, True)
    with line.write() as connection:
        connection.execute(decisions.update().values(features=encode([1e6, 1e6])))
    status, output, _ = demur("replay", 1)
    assert (status, json.loads(output)["matches"]) == (1, False)


def test_prune(demur, line):
    assert "No decision" in demur("prune", "--before", "2001-01-01")[1]
    present = datetime.now(timezone(timedelta(hours=1))).isoformat()
    prune = "prune", "--before", present, "--include-waiting"
    assert "Would delete 1" in demur(*prune, "--dry-run")[1]
    assert "Deleted 1" in demur(*prune)[1]
    assert "pruned" in demur("replay", 1)[2]


def test_an_option_beats_its_variable_and_workers_get_both(monkeypatch):
    monkeypatch.setenv("DEMUR_PORT", "1234")
    monkeypatch.setenv("DEMUR_WORKERS", "3")
    settings = Settings.load(port=4321, workers=None, model=Path("bundle"))
    assert (settings.port, settings.workers) == (4321, 3)
    for name, value in settings.environment().items():
        monkeypatch.setenv(name, value)
    assert Settings.load() == settings


def test_sample_writes_a_table_and_replaces_none(demur):
    assert demur("sample", "--out", "parts.csv", "--rows", 50)[0] == 0
    table = Path("parts.csv").read_text()
    assert (table.splitlines()[0], len(table.splitlines())) == ("serial,width,depth,label", 51)
    status, _, message = demur("sample", "--out", "parts.csv")
    assert (status, "exists" in message, Path("parts.csv").read_text()) == (1, True, table)
    assert ".csv" in demur("sample", "--out", "parts.xlsx")[2]


def test_deploy_promises_no_workload_while_every_part_is_held(demur, line, bundle_dir):
    _, output, message = demur("deploy", bundle_dir)
    assert "People will see" not in output and "every part is held" in message
    Path("policy.json").write_text(json.dumps(limits(0.3)))
    assert "against 100.0%" in demur("deploy", bundle_dir, "--constraints", "policy.json")[1]
