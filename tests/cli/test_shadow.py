import pytest

from demur import Client
from demur.model.bundle.storage import save_bundle
from tests.lines import ROW, successor
from tests.servers import forked
from tests.test_client import Lossy


@pytest.mark.slow
def test_a_shadow_is_placed_beside_a_running_line_and_promoted(demur, bundle_dir, model, tmp_path):
    new, db = successor(model), f"sqlite:///{tmp_path}/line.db"
    save_bundle(new, tmp_path / "new")

    def place(target, *options):
        return demur("deploy", target, "--shadow", "--db", db, *options)

    with (
        forked("serve", bundle_dir, "--db", db) as server,
        Client(server.url, transport=Lossy(), trust_env=False) as client,
    ):
        assert "Nothing has changed" in place("new", "--dry-run")[1]
        status, _, message = place("new", "--constraints", "limits.json")
        assert status == 1 and "takes no --constraints" in message
        assert server.client.get("/shadow").status_code == 404
        assert f"{new.id} is the shadow." in place("new")[1]
        client.remove_shadow(new.id)
        assert place(new.id)[0] == 0
        assert client.predict(**ROW)["model"] == model.id
        assert client.shadow()["decisions"] == 1
        made = client.promote_shadow(new.id, if_revision=1, note="as good")
        assert (made["revision"], made["policy"]["note"]) == (2, "as good")
        assert client.predict(**ROW)["model"] == new.id
