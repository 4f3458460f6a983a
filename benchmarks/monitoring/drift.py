"""A camera whose magnification drifts, on dry beans, through a running service.

    python -m benchmarks.monitoring.drift DATA_DIR

Each bean is used once: to fit, or on the line. The service draws its audits with no seed, so runs
differ a little. Exits with status 1 unless both alarms fire, in order, and the error comes back.
"""

import argparse
import sys
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import demur
from benchmarks.datasets import SUFFIX, TARGET
from tests.servers import running

LIMIT, AUDIT = 0.04, 0.3
FITTED, HEALTHY, DRIFTED = 5_000, 1_500, 4_500
LOT = 25
# How each measurement scales with the magnification. The others are ratios of like things.
POWERS = {
    **dict.fromkeys(("Area", "ConvexArea"), 2),
    **dict.fromkeys(("Perimeter", "MajorAxisLength", "MinorAxisLength", "EquivDiameter"), 1),
    **dict.fromkeys(("ShapeFactor1", "ShapeFactor2"), -1),
}


class Belt:
    """Sends beans in small lots, answers the audits, and notes the bean at which alarms open."""

    def __init__(self, client: demur.Client) -> None:
        self._client = client
        self.alarms: dict[tuple[str, str], int] = {}

    def run(self, stage: str, beans: pd.DataFrame, gain: float) -> float:
        """Prints a row of the table, and gives the error over all of these beans."""
        beans = beans.assign(**{name: beans[name] * gain**power for name, power in POWERS.items()})
        wrong, reviewed, opened = [], [], []
        for start in range(0, len(beans), LOT):
            lot = beans.iloc[start : start + LOT]
            decisions = self._client.predict_batch(lot.drop(columns=TARGET))
            pairs = list(zip(decisions, lot[TARGET], strict=True))
            self._client.record_outcomes({one["id"]: truth for one, truth in pairs if one["audit"]})
            wrong += [not one["rejected"] and truth not in one["classes"] for one, truth in pairs]
            reviewed += [one["decision"] != "label" for one in decisions]
            for alarm in self._client.monitor()["alarms"]:
                if (key := (alarm["kind"], alarm["name"])) not in self.alarms:
                    self.alarms[key] = decisions[-1]["id"]
                    opened.append(f"`{alarm['name']}` after {len(wrong):,}")
        figures = f"{len(beans):,} | {np.mean(wrong):.1%} | {np.mean(reviewed):.1%}"
        print(f"| {stage} | {figures} | {', '.join(opened) or 'none'} |", flush=True)
        return float(np.mean(wrong))

    def acknowledge(self) -> None:
        for alarm in self._client.monitor()["alarms"]:
            self._client.request("POST", f"/alarms/{alarm['id']}/acknowledge")
        self.alarms = {}

    def first(self, kind: str) -> float:
        return min((at for (its, _), at in self.alarms.items() if its == kind), default=np.inf)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DATA_DIR")
    parser.add_argument("--gain", type=float, default=1.08)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    table = pd.read_csv(arguments.folder / f"dry_bean{SUFFIX}").drop_duplicates()
    table = table.sample(frac=1, random_state=arguments.seed)
    ends = np.cumsum([0, FITTED, HEALTHY, DRIFTED, len(table)])
    fitted, healthy, drifted, later = (table.iloc[ends[k] : ends[k + 1]] for k in range(4))

    with TemporaryDirectory() as folder:
        demur.fit(fitted, TARGET, seed=arguments.seed).save(f"{folder}/model")
        with (
            running("serve", f"{folder}/model", "--db", f"sqlite:///{folder}/line.db") as server,
            demur.Client(server.url, timeout=600, trust_env=False) as client,
        ):
            policy = {"constraints": [{"rate": "error", "max": LIMIT}], "audit": AUDIT}
            client.put_constraints(policy)
            belt = Belt(client)
            print("| stage | beans | true error | review | alarms |\n|---|---|---|---|---|")
            belt.run("as fitted", healthy, 1)
            since = datetime.now(UTC)
            belt.run(f"gain {arguments.gain:g}", drifted, arguments.gain)
            in_order = HEALTHY < belt.first("signal") <= belt.first("constraint") < np.inf
            made = client.request("POST", "/recalibrate", {"since": since})
            belt.acknowledge()
            error = belt.run("recalibrated", later, arguments.gain)
    print(f"\nThe recalibration's rows: {made['recalibration']['rows']}")
    if not in_order or error > LIMIT:
        sys.exit("An alarm did not come in its turn, or the error stayed over its limit.")


if __name__ == "__main__":
    main()
