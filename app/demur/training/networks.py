"""Trains every member of the ensemble at once, on stacked weights (Lorieul §3.1). The only torch.

Each member has its own initial weights and its own order of rows. Their losses are added, so no
gradient crosses between members, and Adam works weight by weight: this is C separate trainings
that stop together.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from demur.arrays import Ints
from demur.errors import InvalidInput
from demur.model.ensemble import Ensemble
from demur.model.inputs import Singles
from demur.training.options import Resample

HIDDEN = (128, 128)
LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.05
MAX_STEPS = 3_000
CHECK_EVERY = 25
MIN_PATIENCE = 150  # Steps without progress; half as many as led to the best, if that is more.
MIN_GAIN = 1e-3  # Nats a tune row.
SUBSAMPLE_SHARE = 0.632  # As many different rows as a bootstrap sample holds.
CHECK_VALUES = 2**15  # Members × rows in one pass over the tune rows.
MAX_CHECK_ROWS = 4_000


def choose_device(name: str) -> torch.device:
    """`auto` is a CUDA device where there is one, and else the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InvalidInput(
            f"--device {name!r} cannot be used here. Give auto, cpu, or a device that this "
            "build of torch can reach, such as cuda:0."
        ) from error
    return device


def train_ensemble(
    train: tuple[Singles, Ints],
    tune: tuple[Singles, Ints],
    classes: int,
    *,
    members: int,
    resample: Resample,
    seed: int,
    device: torch.device,
    progress: Callable[[float], None],
) -> Ensemble:
    """Train on (inputs, labels) until the ensemble's log loss on the tune rows stops falling.

    What is checked and kept is a running average of the weights. It does the work of a falling
    learning rate, with no need to know the length of the training beforehand.
    """
    rng = np.random.default_rng(seed)
    inputs, labels = (torch.tensor(array, device=device) for array in train)
    checked = rng.permutation(len(tune[1]))[:MAX_CHECK_ROWS]
    tune_inputs, tune_labels = (torch.tensor(array[checked], device=device) for array in tune)
    parameters = [
        torch.tensor(array, device=device, requires_grad=True)
        for array in _initialise(members, (inputs.shape[1], *HIDDEN, classes), train[1], rng)
    ]
    optimiser = torch.optim.AdamW(parameters, LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    average = [parameter.detach().clone() for parameter in parameters]
    best, best_loss, best_step = average, math.inf, 0

    batches = _batches(draw_rows(len(labels), members, resample, rng), rng)
    for step in range(1, MAX_STEPS + 1):
        rows = torch.tensor(next(batches), device=device)
        log_p = forward(parameters, inputs[rows]).log_softmax(dim=2)
        optimiser.zero_grad()
        torch.autograd.backward(-log_p.gather(2, labels[rows, None]).sum() / rows.shape[1])
        optimiser.step()
        for mean, parameter in zip(average, parameters, strict=True):
            mean.lerp_(parameter.detach(), 9 / (step + 8))  # Mostly the last tenth of the steps.
        if step % (CHECK_EVERY * (1 + step // 500)) == 0 or step == MAX_STEPS:
            loss = _log_loss(average, tune_inputs, tune_labels)
            if loss < best_loss - MIN_GAIN:
                best, best_loss, best_step = [mean.clone() for mean in average], loss, step
            elif step - best_step >= max(MIN_PATIENCE, best_step // 2):
                break
            progress(step / MAX_STEPS)
    arrays = [parameter.cpu().numpy() for parameter in best]
    return Ensemble(weights=tuple(arrays[0::2]), biases=tuple(arrays[1::2]))


def forward(parameters: Sequence[Tensor], inputs: Tensor) -> Tensor:
    """Weights and biases by turns, and inputs (C, n, inputs) → logits (C, n, N)."""
    values = inputs
    for layer, (weight, bias) in enumerate(zip(parameters[0::2], parameters[1::2], strict=True)):
        values = torch.baddbmm(bias, values.relu_() if layer else values, weight)
    return values


def draw_rows(rows: int, members: int, resample: Resample, rng: np.random.Generator) -> Ints:
    """(C, rows each) the train rows of every member."""
    if resample == "bootstrap":
        return rng.integers(rows, size=(members, rows))
    every_row = np.tile(np.arange(rows), (members, 1))
    if resample == "subsample":
        return rng.permuted(every_row, axis=1)[:, : math.ceil(SUBSAMPLE_SHARE * rows)]
    return every_row


def _initialise(
    members: int, widths: Sequence[int], labels: Ints, rng: np.random.Generator
) -> list[Singles]:
    """Uniform within ±1/√inputs. The last biases make the members begin at the class mix."""
    arrays = []
    for fan_in, fan_out in pairwise(widths):
        for shape in ((members, fan_in, fan_out), (members, 1, fan_out)):
            arrays.append((2 * rng.random(shape, dtype=np.float32) - 1) / math.sqrt(fan_in))
    arrays[-1] += np.log(np.bincount(labels, minlength=widths[-1]).clip(min=1) / len(labels))
    return arrays


def _batches(member_rows: Ints, rng: np.random.Generator) -> Iterator[Ints]:
    """Endless batches (C, size), each member going through its rows in its own order."""
    rows = member_rows.shape[1]
    size = min(256, max(32, rows // 16))
    while True:
        yield from np.array_split(rng.permuted(member_rows, axis=1), math.ceil(rows / size), axis=1)


def _log_loss(parameters: Sequence[Tensor], inputs: Tensor, labels: Tensor) -> float:
    members = len(parameters[0])
    posterior = torch.cat(
        [
            forward(parameters, chunk.expand(members, -1, -1)).softmax(dim=2).mean(dim=0)
            for chunk in torch.split(inputs, max(1, CHECK_VALUES // members))
        ]
    )
    return float(-(posterior.gather(1, labels[:, None]) + 1e-6).log().mean())
