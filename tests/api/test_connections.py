"""One connection, on a clock that the test moves. It shows what is needed of uvicorn's insides."""

import asyncio
from unittest.mock import Mock

import pytest
from uvicorn import Config
from uvicorn.server import ServerState

from demur.api.connections import BoundedProtocol
from demur.settings import Settings

SECONDS = 30
GET = b"GET / HTTP/1.1\r\n\r\n"
UPLOAD = b"POST / HTTP/1.1\r\nContent-Length: 10000000\r\n\r\n"


class Link:
    """The application reads no body, and answers when `answer` is called."""

    def __init__(self, loop, room=None):
        async def app(scope, receive, send):
            await self._turns.get()
            await send({"type": "http.response.start", "status": 204})
            await send({"type": "http.response.body"})

        self._loop, self._turns = loop, asyncio.Queue()
        self.transport = Mock(**{"is_closing.return_value": False})
        self.transport.get_extra_info.return_value = None
        config = Config(app, ws="none", log_config=None, access_log=False, timeout_keep_alive=75)
        state = {"settings": Settings(request_seconds=SECONDS), "most_connections": room}
        self.protocol = BoundedProtocol(config, ServerState(), state, loop)
        self.protocol.connection_made(self.transport)

    def wait(self, seconds):
        for _ in range(seconds):
            self._loop.time.return_value += 1
            self._loop.run_until_complete(asyncio.sleep(0))

    def answer(self):
        self._turns.put_nowait(None)
        self.wait(1)

    def statuses(self):
        written = [call.args[0] for call in self.transport.write.call_args_list]
        return [int(each[9:12]) for each in written if each.startswith(b"HTTP")]

    def is_open(self):
        return not (self.transport.close.called or self.transport.abort.called)


@pytest.fixture
def loop():
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        runner.get_loop().time = Mock(return_value=1.0)
        yield runner.get_loop()


def test_a_slow_answer_on_a_reused_connection_is_not_cut_off_as_idle(loop):
    link = Link(loop)
    for _ in range(2):
        link.protocol.data_received(GET)
        link.wait(100)
        link.answer()
    assert link.statuses() == [204, 204] and link.is_open()


@pytest.mark.parametrize(("size", "statuses"), [(10_000, []), (100, [408])])
def test_a_slow_upload_gets_through_and_a_trickle_does_not(loop, size, statuses):
    link = Link(loop)
    link.protocol.data_received(UPLOAD)
    for _ in range(2 * SECONDS):
        link.protocol.cycle.body = bytearray()  # As if the application had read it.
        link.protocol.data_received(bytes(size))
        link.wait(1)
    assert link.statuses() == statuses


def test_a_body_that_the_service_is_slow_to_read_is_no_stall(loop):
    link = Link(loop)
    link.protocol.data_received(UPLOAD + bytes(100_000))
    link.wait(3 * SECONDS)
    assert link.statuses() == [] and link.is_open()


@pytest.mark.parametrize("resumes", [False, True])
def test_a_caller_that_stops_reading_is_dropped(loop, resumes):
    link = Link(loop)
    link.protocol.data_received(GET)
    link.protocol.pause_writing()
    link.wait(SECONDS)
    if resumes:
        link.protocol.resume_writing()
    link.wait(2 * SECONDS)
    was_open = link.is_open()
    link.protocol.connection_lost(None)
    assert was_open == resumes


def test_a_request_that_was_refused_gets_no_second_answer(loop):
    link = Link(loop)
    link.protocol.data_received(UPLOAD)
    link.wait(2 * SECONDS)
    link.answer()
    assert link.statuses() == [408]


def test_a_connection_past_the_limit_is_told_so(loop):
    link = Link(loop, room=0)
    link.wait(1)
    assert link.statuses() == [503] and not link.is_open()
