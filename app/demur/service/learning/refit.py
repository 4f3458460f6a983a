"""Trains a successor of the active model, as a task for a child process."""

from contextlib import closing
from importlib.util import find_spec

from demur.ledger.engine.database import Database
from demur.model.bundle.kept_rows import FIRST_TABLE
from demur.model.bundle.storage import pack_bundle
from demur.model.model import Model
from demur.service.active import load_model
from demur.service.learning.lessons import read_lesson


def can_train(model: Model) -> bool:
    """Whether this installation has the libraries. Another model's scores need no PyTorch."""
    return FIRST_TABLE not in model.files or find_spec("torch") is not None


def train_successor(url: str, db_seconds: float, model_id: str, adds_classes: bool) -> bytes | None:
    """The new model's packed bundle, or None if there are too few rows."""
    with closing(Database(url, db_seconds)) as database:
        parent = load_model(database, model_id)
        with database.read() as connection:
            lesson = read_lesson(connection, parent)

    # Imported here, since a worker imports this module too.
    from demur.training.learning.retraining import TooFewOutcomes, learn_model

    try:
        return pack_bundle(learn_model(parent, lesson, adds_classes=adds_classes).model)
    except TooFewOutcomes:
        return None
