import numpy as np
import pytest
import torch

from demur.errors import InvalidInput
from demur.model.sources.networks import Networks
from demur.training.sources import networks
from demur.training.sources.networks import choose_device, draw_rows, forward


@pytest.mark.parametrize("rows", [9, 300])
def test_numpy_serves_the_networks_that_torch_trained(model, rows):
    ensemble = model.scorer.source(Networks).ensemble
    inputs = np.random.default_rng(0).normal(size=(rows, ensemble.weights[0].shape[1])).astype("f4")
    layers = zip(ensemble.weights, ensemble.biases, strict=True)
    parameters = [torch.tensor(array) for layer in layers for array in layer]
    expected = forward(parameters, torch.tensor(inputs).expand(ensemble.members, -1, -1))
    assert ensemble.logits(inputs) == pytest.approx(expected.numpy(), abs=1e-4)


@pytest.mark.parametrize(
    ("resample", "drawn", "different"),
    [("none", 2000, 2000), ("bootstrap", 2000, 1264), ("subsample", 1264, 1264)],
)
def test_each_member_draws_its_own_rows(resample, drawn, different):
    first, second = draw_rows(2000, 2, resample, np.random.default_rng(0))
    assert len(first) == drawn
    assert len(set(first)) == pytest.approx(different, rel=0.03)
    assert (set(first) == set(second)) == (resample == "none")


@pytest.mark.parametrize("name", ["abacus", "cuda:99"])
def test_a_device_that_is_not_there_is_refused(name):
    with pytest.raises(InvalidInput, match=name):
        choose_device(name)


def test_members_of_every_squad_learn_and_differ(monkeypatch):
    monkeypatch.setattr(networks, "GROUP_VALUES", 1)
    x = np.linspace(-1, 1, 100, dtype="f4")[:, None]
    ensemble = networks.train_ensemble(
        (x, (x[:, 0] > 0).astype(int)),
        None,
        2,
        members=2 * networks.MIN_GROUP + 1,
        resample="bootstrap",
        seed=0,
        device=choose_device("cpu"),
        recipe=networks.Recipe((8,), learning_rate=0.05, max_steps=60),
    )
    margins = np.diff(ensemble.logits(x[[10, 90]]), axis=2)[:, :, 0] * [-1, 1]
    assert margins.min() > 1
    assert len(np.unique(margins[:, 0])) == ensemble.members


def test_resampled_members_differ_more_on_noisy_labels():
    rng = np.random.default_rng(0)
    x, labels = rng.normal(size=(60, 1)).astype("f4"), rng.integers(2, size=60)

    def spread(resample):
        ensemble = networks.train_ensemble(
            (x, labels),
            None,
            2,
            members=32,
            resample=resample,
            seed=0,
            device=choose_device("cpu"),
            recipe=networks.Recipe((8,), learning_rate=0.05, max_steps=150),
        )
        return np.diff(ensemble.logits(x), axis=2).std(axis=0).mean()

    assert min(spread("bootstrap"), spread("subsample")) > 2 * spread("none")


def test_auto_falls_back_where_cuda_is_reported_but_unusable(monkeypatch, caplog):
    def fail(*_, device):
        if device.type == "cuda":
            raise RuntimeError("no kernel image is available")
        return torch.zeros(2, 2)

    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.ones", fail)
    assert choose_device("auto").type == "cpu"
    assert "no kernel image" in caplog.text
