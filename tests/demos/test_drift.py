from datetime import UTC, datetime
from functools import partial

import numpy as np
import pytest

from demur.client import Client
from demur.demos import three_classes
from demur.demos.drift import DRIFTING, POLICY, ROUND, DriftingLine
from tests.servers import forked


@pytest.mark.slow
def test_in_one_round_the_line_drifts_holds_more_and_recovers(bundle_dir, tmp_path):
    draw = partial(three_classes.sample(20_000).sample, random_state=np.random.default_rng(0))
    news, states = [], []
    with (
        forked("serve", bundle_dir, "--db", f"sqlite:///{tmp_path}/line.db") as server,
        Client(server.url, trust_env=False) as client,
    ):
        client.put_constraints(POLICY)
        line = DriftingLine(client, draw, news.append)
        for second in ROUND:
            line.play(second, answering=datetime.now(UTC))
            states.append(client.budget(wait=30)["limits"][0]["state"])
    assert states[DRIFTING.start : DRIFTING.stop].count("normal") < len(DRIFTING) - 10
    assert "normal" in states[DRIFTING.stop :]
    mended = news.index("The gauge is mended.")
    assert any("Tightened" in each for each in news[:mended])
    assert any("Normal" in each for each in news[mended:])
