"""The share sent to review at one certified limit: demur, and a linear head under MAPIE.

    python -m benchmarks.pictures.review [--splits N]

A fifth of the cells is put aside, and both sides are measured there alone. They share the encoder
and the certify cells. The head reads the class token, with its penalty chosen by cross-validation,
and MAPIE gets its best entry on each limit. A refusal counts as sending everything to review.
"""

import argparse
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.pictures.cells import as_folder, read_cells
from benchmarks.review_share import ENTRIES, Peer, Rows, demur_answers
from demur.model.files import DESCRIBER, load_fields
from demur.pictures.describer import Describer
from demur.training.dispatch import fit_data
from demur.training.options import FitOptions, PictureOptions
from demur.training.pictures.cache import Encodings, cache_folder
from demur.training.pictures.encoders import load_encoder

LIMITS: dict[str, list[tuple[int | None, float]]] = {
    "error ≤ 5%": [(None, 0.05)],
    "error ≤ 10%": [(None, 0.1)],
}


def measure(cells: pd.DataFrame, encodings: Encodings, seed: int) -> dict[str, list[float]]:
    """By limit, demur's review share and then that of each of MAPIE's entries."""
    rest, aside = train_test_split(cells, test_size=0.2, stratify=cells["label"], random_state=seed)
    seen, certify = train_test_split(
        rest, test_size=0.25, stratify=rest["label"], random_state=seed
    )
    with TemporaryDirectory() as name:
        first, second = (
            as_folder(seen, Path(name, "seen")),
            as_folder(certify, Path(name, "certify")),
        )
        model = fit_data(first, None, FitOptions(seed=seed), PictureOptions(), certify=second)
    describer = load_fields(Describer, model.files[DESCRIBER])
    x = np.array(
        [describer.describe(encodings.read(encodings.add(each)))[0] for each in aside["file"]]
    )
    scores = model.score(x)

    def tokens(some: pd.DataFrame) -> Rows:
        wholes = [encodings.read(encodings.add(each)).whole for each in some["file"]]
        return Rows(
            np.array(wholes, np.float64), np.array(list(map(model.classes.index, some["label"])))
        )

    head = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
    penalties = {"logisticregression__C": np.geomspace(1e-3, 1, 7)}
    rows = list(map(tokens, (seen, certify, aside)))
    peer = Peer(
        GridSearchCV(head, penalties, scoring="neg_log_loss").fit(*rows[0]).best_estimator_, *rows
    )
    found = {
        name: [
            np.isnan(answers).mean()
            for answers in (
                demur_answers(model, scores, limits),
                *(peer.answers(limits, *entry) for entry in ENTRIES[1]),
            )
        ]
        for name, limits in LIMITS.items()
    }
    posteriors = scores.posteriors["blend"], peer.test
    return found | {
        "accuracy": [(each.argmax(axis=1) == rows[2].labels).mean() for each in posteriors]
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=5)
    size, cache = PictureOptions.image_size, cache_folder()
    encodings = Encodings(load_encoder(PictureOptions(), cache).onnx, size, {}, cache, gpu=False)
    splits = [measure(read_cells(), encodings, seed) for seed in range(parser.parse_args().splits)]
    print("| limit | demur | MAPIE's best | ratio | worst split |\n|---|---|---|---|---|")
    for name in LIMITS:
        shares = np.array([each[name] for each in splits])
        ours, theirs = shares[:, 0], shares[:, 1 + shares[:, 1:].mean(axis=0).argmin()]
        ratios = f"{ours.mean() / theirs.mean():.2f} | {(ours / theirs).max():.2f}"
        print(f"| {name} | {ours.mean():.1%} | {theirs.mean():.1%} | {ratios} |")
    ours, theirs = np.mean([each["accuracy"] for each in splits], axis=0)
    print(f"\nWith no review, demur is right on {ours:.1%} and the head on {theirs:.1%}.")


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):  # MAPIE warns of each refusal.
        main()
