"""The small copies of pictures that a bundle keeps, for Review and for the report."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from demur.arrays import Floats, Ints
from demur.model.evidence import Evidence
from demur.model.vision import data_url
from demur.pictures.depth import Scales
from demur.pictures.folders import open_picture
from demur.pictures.showing import thumbnail
from demur.tables.labelled.rows import LabelledTable
from demur.training.splits.splitting import Split

_REFERENCES, _SHOWN = 3, 12
_NOVEL_ABOVE = 0.995  # As under a policy's default `novelty`.


def draw_gallery(
    paths: Sequence[Path], scales: Scales, rows: LabelledTable, split: Split, evidence: Evidence
) -> bytes:
    """A reference is a held-out picture that the model was sure of, and right about."""
    tuned = split.out_of_fold if split.folds else split.tune
    tested = split.certify if len(split.certify) else tuned
    scores, labels = evidence.certify.scores, evidence.certify.labels
    posterior = scores.posteriors["blend"]

    def small(row: int) -> str:
        return data_url(thumbnail(open_picture(paths[row]).pixels(scales)))

    def shown(places: Ints, by: Floats) -> list[dict[str, object]]:
        return [
            {
                "file": paths[tested[place]].name,
                "class": rows.classes[labels[place]],
                "said": rows.classes[posterior[place].argmax()],
                "probability": float(posterior[place].max()),
                "image": small(tested[place]),
            }
            for place in places[np.argsort(-by[places], kind="stable")][:_SHOWN]
        ]

    references = {}
    for label, name in enumerate(rows.classes):
        sureness = evidence.tune.scores.posteriors["blend"][:, label]
        candidates = np.append(tuned[np.argsort(-sureness, kind="stable")], split.train)
        chosen = candidates[rows.labels[candidates] == label][:_REFERENCES]
        references[name] = [small(row) for row in dict.fromkeys(chosen.tolist())]
    novelty = np.zeros(len(labels)) if scores.novelty is None else scores.novelty
    wrong = np.flatnonzero(posterior.argmax(axis=1) != labels)
    novel = np.flatnonzero(
        (novelty > _NOVEL_ABOVE) | (scores.uncovered is not None and scores.uncovered)
    )
    gallery = {
        "references": references,
        "wrong": shown(wrong, posterior.max(axis=1)),
        "novel": shown(novel, novelty),
        "counts": {"all": len(labels), "wrong": len(wrong), "novel": len(novel)},
    }
    return json.dumps(gallery).encode()
