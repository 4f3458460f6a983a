"""Why a part was held."""

import numpy as np
import pandas as pd
import pytest

from demur.model.bundle.storage import save_bundle
from tests.api.contract import checked
from tests.lines import limits

USUAL = {"mould": 81, "melt": 231, "depth": -2, "noise": 0}


@pytest.fixture(scope="module")
def bundle_dir(shared_fit, tmp_path_factory):
    """The melt follows the mould closely, and only the depth tells the classes apart."""
    rng = np.random.default_rng(0)
    mould, follow, depth, noise = rng.standard_normal((4, 1500))
    is_crack = rng.random(1500) < 0.5
    columns = [81 + 2 * mould, 231 + 2 * mould + 0.1 * follow, depth + 3 * is_crack - 1.5, noise]
    table = pd.DataFrame(dict(zip(USUAL, columns, strict=True)))
    path = tmp_path_factory.mktemp("why") / "model"
    save_bundle(shared_fit(table.assign(label=np.where(is_crack, "crack", "ok"))), path)
    return path


def why(client, **changes):
    answer = checked(
        client, client.post("/predict?explain=true", json={"features": USUAL | changes})
    )
    logged = checked(client, client.get(f"/decisions/{answer['id']}"), path="/decisions/{id}")
    assert logged["why"] == answer["why"]
    return answer["why"]


def test_the_features_at_fault_are_named_and_no_others(client):
    client.put("/constraints", json=limits(0.03)).raise_for_status()
    assert why(client) == []
    [wild] = why(client, mould=810)
    assert (wild["feature"], wild["value"]) == ("mould", 810)
    assert wild["usual"] == pytest.approx([76, 86], abs=1)
    [odd] = why(client, mould=84)
    assert odd["cause"] == "novel" and odd["feature"] in ("mould", "melt")
    [dead] = why(client, noise=None)
    assert (dead["feature"], dead["value"], dead["cause"]) == ("noise", None, "uncovered")
    assert {each["cause"] for each in why(client, depth=0)} == {"doubt"}
