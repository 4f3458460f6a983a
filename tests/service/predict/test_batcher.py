import asyncio
import threading

import pytest

from demur.errors import Overloaded, StorageUnavailable
from demur.service.predict.batcher import Batcher
from demur.service.predict.group_commit import GroupResult
from demur.service.predict.requests import DecisionRequest, Item


def request(ref):
    return DecisionRequest([Item([], ref)], "single")


def run_behind_a_slow_group(refs, failure=None, max_rows=100):
    """Submits `refs` while a first round is under way. Gives their replies, and every round."""
    groups, busy, release = [], threading.Event(), threading.Event()

    def decide(requests):
        groups.append([each.items[0].ref for each in requests])
        busy.set()
        release.wait(60)
        if "bad" in groups[-1]:
            raise failure
        return GroupResult([[ref.encode()] for ref in groups[-1]], 1)

    async def main():
        batcher = Batcher(decide, lambda _: None, max_rows)
        first = batcher.submit(request("first"))
        await asyncio.to_thread(busy.wait, 60)
        try:
            futures = [batcher.submit(request(ref)) for ref in refs]
        finally:
            release.set()
            await batcher.close()
        assert await first == [b"first"]
        return await asyncio.gather(*futures, return_exceptions=True)

    return asyncio.run(main()), groups


def test_what_arrives_during_a_round_shares_the_next():
    replies, groups = run_behind_a_slow_group(["a", "b", "c"])
    assert groups == [["first"], ["a", "b", "c"]]
    assert replies == [[b"a"], [b"b"], [b"c"]]


def test_a_row_that_breaks_the_pass_fails_only_its_own_caller():
    failure = ArithmeticError()
    assert run_behind_a_slow_group(["a", "bad", "c"], failure)[0] == [[b"a"], failure, [b"c"]]


def test_a_commit_that_failed_is_not_tried_again():
    failure = StorageUnavailable("down")
    replies, groups = run_behind_a_slow_group(["a", "bad"], failure)
    assert replies == [failure, failure]
    assert len(groups) == 2


def test_the_queue_is_bounded():
    with pytest.raises(Overloaded):
        run_behind_a_slow_group(["a", "b", "c"], max_rows=3)
