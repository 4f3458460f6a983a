"""A receiver of webhooks and a Mosquitto broker, both on the loopback address."""

import getpass
import shutil
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

from tests.servers import is_listening, wait_until


class Receiver:
    """It answers each request with `status`, once `gate` is open."""

    def __init__(self):
        self.status, self.gate, self.requests = 204, threading.Event(), []
        self.gate.set()

    def events(self, secret):
        """Those that it took, each once, with their signatures checked."""
        taken = {
            headers["webhook-id"]: Webhook(secret).verify(body, headers)
            for status, _, headers, body in list(self.requests)
            if status < 300
        }
        return list(taken.values())


@contextmanager
def receiving():
    receiver = Receiver()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            receiver.gate.wait(60)
            receiver.requests.append(
                (status := receiver.status, self.path, dict(self.headers), body)
            )
            self.send_response(status)
            self.send_header("location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        receiver.url = f"http://127.0.0.1:{server.server_port}/secret-path"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.gate.set()
            server.shutdown()


@contextmanager
def mosquitto(folder, port):
    """Anybody may use the topics under `plant`, and no other."""
    if not (program := shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")):
        pytest.skip("Mosquitto is not installed.")
    (folder / "acl").write_text("topic readwrite plant/#\n")
    settings = f"listener {port} 127.0.0.1", "allow_anonymous true", f"acl_file {folder / 'acl'}"
    (folder / "conf").write_text("\n".join([*settings, f"user {getpass.getuser()}\n"]))
    with subprocess.Popen([program, "-c", folder / "conf"], stderr=subprocess.DEVNULL) as broker:
        try:
            wait_until(lambda: is_listening(port))
            yield
        finally:
            broker.kill()
