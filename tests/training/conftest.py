from functools import partial

import pytest


@pytest.fixture
def short_training(monkeypatch):
    """For a test of what a fit does with its rows, and not of how well it learns."""
    from demur.training.sources import forests, networks

    brief = partial(networks.train_ensemble, recipe=networks.Recipe(max_steps=50))
    monkeypatch.setattr(networks, "train_ensemble", brief)
    monkeypatch.setattr(forests, "TREES", 6)
