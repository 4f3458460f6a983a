"""Drifts in the measurements of dry beans, through a running service.

    python -m benchmarks.monitoring.drift DATA_DIR [--repeat N]

In each drift a bean is used once: to fit, or on the line. The service draws its audits with no
seed, so runs differ a little. Exits with status 1 if a drift raises no alarm, or if the error stays
over its limit after the recalibration, as it will now and then by chance.
"""

import argparse
import sys
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

import demur
from benchmarks.datasets import SUFFIX, TARGET
from benchmarks.servers import running
from demur.arrays import Floats

LIMIT, AUDIT, GAIN = 0.04, 0.3, 1.08
FITTED, HEALTHY, RISING, DRIFTED = 5_000, 1_000, 1_500, 4_000
LOT = 25
AREAS = ("Area", "ConvexArea")
LENGTHS = ("Perimeter", "MajorAxisLength", "MinorAxisLength", "EquivDiameter")


class Drift(NamedTuple):
    """`powers` of the gain multiply the columns, and `novelty` is the policy's gate."""

    name: str
    powers: dict[str, int]
    novelty: float = 0.005


def drifts(features: tuple[str, ...]) -> list[Drift]:
    # After a zoom the measurements still agree, and a bean looks like one of a larger kind.
    zoom = dict.fromkeys(AREAS, 2) | dict.fromkeys(LENGTHS, 1)
    return [
        Drift("every column, gate off", dict.fromkeys(features, 1), novelty=0),
        Drift("every column", dict.fromkeys(features, 1)),
        Drift("the six sizes", dict.fromkeys((*AREAS, *LENGTHS), 1)),
        Drift("a zoom", zoom | {"ShapeFactor1": -1, "ShapeFactor2": -1}),
    ]


class Belt:
    """Sends beans in small lots, answers the audits, and notes the bean at which alarms open."""

    def __init__(self, client: demur.Client, powers: dict[str, int]) -> None:
        self._client, self._powers = client, powers
        self.alarms: dict[int, str] = {}

    def run(self, beans: pd.DataFrame, gain: float | Floats) -> tuple[float, float]:
        """The error and the review share, over all of these beans."""
        scaled = {name: beans[name] * gain**power for name, power in self._powers.items()}
        beans, wrong, reviewed = beans.assign(**scaled), [], []
        for start in range(0, len(beans), LOT):
            lot = beans.iloc[start : start + LOT]
            decisions = self._client.predict_batch(lot.drop(columns=TARGET))
            pairs = list(zip(decisions, lot[TARGET], strict=True))
            self._client.record_outcomes({one["id"]: truth for one, truth in pairs if one["audit"]})
            wrong += [not one["rejected"] and truth not in one["classes"] for one, truth in pairs]
            reviewed += [one["decision"] != "label" for one in decisions]
            for alarm in self._client.monitor()["alarms"]:
                place = decisions[-1]["id"] - HEALTHY
                self.alarms.setdefault(alarm["id"], f"`{alarm['name']}` at {place:,}")
        return float(np.mean(wrong)), float(np.mean(reviewed))


def play(drift: Drift, bundle: Path, beans: pd.DataFrame) -> bool:
    """Prints a row of the table. True if there was an alarm, and the line came back."""
    ends = np.cumsum([0, HEALTHY, RISING, DRIFTED, len(beans)])
    healthy, rising, drifted, later = (beans.iloc[ends[k] : ends[k + 1]] for k in range(4))
    with (
        TemporaryDirectory() as folder,
        running("serve", bundle, "--db", f"sqlite:///{folder}/line.db") as server,
        demur.Client(server.url, timeout=600, trust_env=False) as client,
    ):
        constraints = [{"rate": "error", "max": LIMIT}]
        client.put_constraints(
            {"constraints": constraints, "audit": AUDIT, "novelty": drift.novelty}
        )
        belt = Belt(client, drift.powers)
        before = belt.run(healthy, 1)
        belt.run(rising, np.linspace(1, GAIN, RISING))
        since = datetime.now(UTC)
        during = belt.run(drifted, GAIN)
        client.request("POST", "/recalibrate", {"since": since})
        after = belt.run(later, GAIN)
    cells = [f"{error:.1%} ({review:.0%})" for error, review in (before, during, after)]
    alarms = ", ".join(belt.alarms.values()) or "none"
    print(f"| {drift.name} | {cells[0]} | {alarms} | {cells[1]} | {cells[2]} |", flush=True)
    return bool(belt.alarms) and after[0] <= LIMIT


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DATA_DIR")
    parser.add_argument("--repeat", type=int, metavar="N", help="play the first drift N times")
    arguments = parser.parse_args()
    table = pd.read_csv(arguments.folder / f"dry_bean{SUFFIX}").drop_duplicates()
    table = table.sample(frac=1, random_state=0)
    model = demur.fit(table.iloc[:FITTED], TARGET)
    played = drifts(model.features)
    if arguments.repeat:
        played = played[:1] * arguments.repeat
    print("| the gain is on | before | alarms | drifted | recalibrated |\n|---|---|---|---|---|")
    with TemporaryDirectory() as folder:
        model.save(bundle := Path(folder, "model"))
        handled = [play(drift, bundle, table.iloc[FITTED:]) for drift in played]
    if not all(handled):
        sys.exit("A drift raised no alarm, or the error stayed over its limit.")


if __name__ == "__main__":
    main()
