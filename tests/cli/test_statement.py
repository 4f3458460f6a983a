from datetime import date

import demur as package
from tests.lines import limits
from tests.servers import forked


def test_the_command_and_the_client_give_one_statement(demur, bundle_dir, tmp_path):
    url = f"sqlite:///{tmp_path}/line.db"
    with forked("serve", bundle_dir, "--db", url) as server:
        with package.Client(server.url, trust_env=False) as client:
            client.put_constraints(limits(0.1, audit=1.0))
            made = client.predict_batch([[0, 0]] * 20)
            client.record_outcomes({each["id"]: each["classes"][0] for each in made})
            [limit] = client.statement(since=date(2020, 1, 1))["limits"]
            assert limit["reason"] in client.statement_page()
        status, said, _ = demur(
            "statement", "--since", "2020-01-01", "--out", "a.html", "--db", url
        )
    assert not status and "error: kept." in said
    assert limit["reason"] in (tmp_path / "a.html").read_text()


def test_a_mistake_is_named_and_nothing_is_written(demur, tmp_path):
    for arguments, cause in [
        (["--out", "demur.db"], "ends in .html"),
        (["--out", "a.html", "--until", "March"], "--until cannot be 'March'"),
        (["--out", "a.html"], "holds no line"),
    ]:
        status, _, message = demur("statement", *arguments)
        assert status == 1 and cause in message
    assert not list(tmp_path.iterdir())
