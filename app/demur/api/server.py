"""Runs the application under uvicorn, in one process or several."""

import asyncio
import gc
import multiprocessing
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from tempfile import TemporaryDirectory
from types import FrameType
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from threadpoolctl import threadpool_limits

from demur.api.app import create_app
from demur.api.connections import BoundedProtocol, fit_to_connections, raise_open_files
from demur.api.guard import is_loopback
from demur.errors import DemurError, InvalidInput
from demur.ledger.engine.database import Database
from demur.service.keys import has_had_keys
from demur.service.line import Line
from demur.service.monitor.metrics import SHARED_FOLDER
from demur.service.revisions import solve_task
from demur.service.runtime.processes import ProcessPool
from demur.settings import Settings

# Longer than the 60 s after which proxies drop an idle connection, so that they hang up first.
_KEEP_ALIVE_SECONDS = 75
_DRAIN_SECONDS = 30
# Before a garbage collection. At the default of 700, a group's rows are walked again and again.
_YOUNG_OBJECTS = 50_000
_STOPS = signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGBREAK", signal.SIGTERM)


def check_exposure(settings: Settings) -> None:
    """Refuse to face the network with no key, unless that was asked for."""
    if is_loopback(settings.host) or settings.no_auth:
        return
    with closing(Database(settings.db, settings.db_seconds)) as database:
        if not has_had_keys(database):
            raise InvalidInput(
                f"On {settings.host}, anyone who can reach this machine could change the limits. "
                "Make a key first, with `demur keys create NAME --role operate`, or give "
                "--no-auth if something else guards the way in.",
                field="host",
            )


def check_address(settings: Settings) -> str:
    """Refuse an address that may not or cannot be bound, before any work is done. Gives the URL."""
    host, port = settings.host, settings.port
    check_exposure(settings)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise InvalidInput(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Give another --host or --port.",
            field="port",
        ) from None
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(settings: Settings) -> None:
    """Serve until a signal says to stop."""
    os.environ.update(settings.environment())  # Workers are new processes, and read them there.
    os.environ.update(_python_environment())
    # uvicorn passes SIGTERM on once it has drained. By default that would look like a crash.
    signal.signal(signal.SIGTERM, lambda _number, _frame: sys.exit(0))
    if settings.workers == 1:
        _run_uvicorn(settings)
        return
    with TemporaryDirectory(prefix="demur-metrics-") as folder, _failing_unless_signalled():
        os.environ[SHARED_FOLDER] = folder
        _run_uvicorn(settings)


@contextmanager
def _failing_unless_signalled() -> Iterator[None]:
    """uvicorn's supervisor returns alike when it was told to stop, and when a worker failed."""
    heard, told = socket.socketpair()
    with heard:
        with told:
            told.setblocking(False)
            signal.set_wakeup_fd(told.fileno())
            try:
                yield
            finally:
                signal.set_wakeup_fd(-1)
        if not set(heard.recv(4096)) & set(_STOPS):
            raise DemurError("A worker could not start, so the service has stopped. See its log.")


def _python_environment() -> dict[str, str]:
    """For the processes that `multiprocessing` starts."""
    # After a SIGKILL its tracker removes the pool's semaphores, which needs no warning.
    quiet = "ignore::UserWarning:multiprocessing.resource_tracker"
    return {
        "PYTHONSAFEPATH": "1",  # Or a random.py in the working folder would be imported.
        "PYTHONWARNINGS": ",".join(filter(None, [os.environ.get("PYTHONWARNINGS"), quiet])),
    }


def _run_uvicorn(settings: Settings) -> None:
    uvicorn.run(
        f"{__name__}:worker_app",
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        lifespan="on",
        http=BoundedProtocol,
        ws="none",
        log_config=_log_config(settings.log_level),
        log_level="warning",
        access_log=False,  # The ledger is the record of what was asked and answered.
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )


def _log_config(level: str) -> dict[str, Any]:
    """One JSON object a line, on stderr. uvicorn sets this up in each worker."""
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {
            "json": {
                "()": "pythonjsonlogger.json.JsonFormatter",
                "fmt": "%(levelname)s %(message)s %(name)s %(process)d",
                "rename_fields": {"levelname": "level", "message": "event", "name": "logger"},
                "timestamp": "at",
            }
        },
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {"demur": {"level": level.upper()}},
    }


def worker_app() -> ASGIApp:
    """The application of a process that does nothing else."""
    pool = ProcessPool()
    pool.start_child(preload=solve_task.__name__)
    room, is_stopping = raise_open_files(), threading.Event()
    _on_stop(is_stopping.set)
    if parent := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=(parent,), daemon=True).start()
    return create_app(
        fit_to_connections(Settings.load(), room),
        pool,
        on_open=_set_up_process,
        on_close=pool.close,
        may_wait=lambda: not is_stopping.is_set(),
        most_connections=room,
    )


def _set_up_process(line: Line) -> None:
    threadpool_limits(1)  # The matrices are small, and the other cores are for other workers.
    gc.freeze()  # What is loaded by now stays, so no collection need walk it again.
    gc.set_threshold(_YOUNG_OBJECTS)
    _on_stop(partial(asyncio.get_running_loop().call_soon_threadsafe, line.end_polls))


def _on_stop(act: Callable[[], object]) -> None:
    """uvicorn waits for the start and for open requests before it tells the application."""
    earlier = {number.value: signal.getsignal(number) for number in _STOPS}

    def handle(received: int, frame: FrameType | None) -> None:
        act()
        if callable(handler := earlier[received]):
            handler(received, frame)

    for number in earlier:
        signal.signal(number, handle)


def _stop_after(parent: multiprocessing.process.BaseProcess) -> None:
    """A worker whose parent was killed would otherwise keep the port from the next start."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
