"""A database that stalls, restarts or refuses writes, and then comes back."""

import socket
import threading
from contextlib import closing, suppress

import pytest
import sqlalchemy as sa

from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head
from tests.api.contract import assert_problem
from tests.lines import ROW
from tests.servers import wait_until


def readiness(client):
    return client.get("/readyz").status_code


def test_an_idle_line_is_not_ready_while_only_writes_stall(connect, database_url):
    client = connect(db_seconds=0.2)
    with closing(Database(database_url)) as other, other.write() as stalled:
        lock_head(stalled)
        assert_problem(client.get("/readyz"), 503, "storage_unavailable")
        assert client.get("/decisions").status_code == client.get("/healthz").status_code == 200
    wait_until(lambda: readiness(client) == 200)
    assert client.get("/decisions").json()["decisions"] == []
    assert client.post("/predict", json=ROW).json()["id"] == 1


def test_a_line_is_not_ready_while_its_database_reads_but_refuses_decisions(client, database_url):
    refuse, allow = {
        "sqlite": (
            "CREATE TRIGGER shut BEFORE INSERT ON decisions BEGIN SELECT RAISE(ABORT, 'shut'); END",
            "DROP TRIGGER shut",
        ),
        "postgresql": (
            "ALTER TABLE decisions ADD CONSTRAINT shut CHECK (false) NOT VALID",
            "ALTER TABLE decisions DROP CONSTRAINT shut",
        ),
    }[sa.make_url(database_url).get_backend_name()]
    with closing(Database(database_url)) as other:
        with other.write() as connection:
            connection.exec_driver_sql(refuse)
        wait_until(lambda: readiness(client) == 503)  # No prediction has had to fail first.
        assert_problem(client.post("/predict", json=ROW), 503, "storage_unavailable")
        assert client.get("/decisions").status_code == client.get("/constraints").status_code == 200
        with other.write() as connection:
            connection.exec_driver_sql(allow)
    wait_until(lambda: readiness(client) == 200)
    assert client.post("/predict", json=ROW).json()["id"] == 1


class Relay:
    """Stands between the service and the test's PostgreSQL, which it can freeze or restart."""

    def __init__(self, url):
        self._server = url.host, url.port or 5432
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._links = []
        self.flowing = threading.Event()
        self.flowing.set()
        relayed = url.set(host="127.0.0.1", port=self._listener.getsockname()[1])
        self.url = relayed.render_as_string(hide_password=False)
        threading.Thread(target=self._accept, daemon=True).start()

    def drop_connections(self):
        while self._links:
            with suppress(OSError), self._links.pop() as link:
                link.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.flowing.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.drop_connections()

    def _accept(self):
        with suppress(OSError):
            while True:
                ends = self._listener.accept()[0], socket.create_connection(self._server)
                self._links += ends
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def _copy(self, source, sink):
        with suppress(OSError):
            while data := source.recv(2**16):
                self.flowing.wait()
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


@pytest.fixture
def relay(database_url):
    url = sa.make_url(database_url)
    if not url.host:
        pytest.skip("Only a database behind a port can be frozen or cut off.")
    with closing(Relay(url)) as relay:
        yield relay


def test_a_frozen_server_gives_503_and_not_a_hang(relay, connect):
    client = connect(db=relay.url, db_seconds=0.5)
    assert client.post("/predict", json=ROW).json()["id"] == 1
    relay.flowing.clear()
    assert_problem(client.post("/predict", json=ROW), 503, "storage_unavailable")
    assert (readiness(client), client.get("/healthz").status_code) == (503, 200)
    assert "demur_storage_readable 0.0" in client.get("/metrics").text
    relay.flowing.set()
    wait_until(lambda: readiness(client) == 200)
    assert client.post("/predict", json=ROW).json()["id"] == 2


def test_a_restart_of_the_server_needs_none_of_the_service(relay, connect):
    client = connect(db=relay.url)
    assert client.post("/predict", json=ROW).json()["id"] == 1
    relay.drop_connections()
    retry = {"idempotency-key": "part-2"}
    wait_until(lambda: client.post("/predict", json=ROW, headers=retry).is_success)
    assert client.get("/decisions").json()["next"] == 2
    wait_until(lambda: readiness(client) == 200)
