"""Trains every member of the ensemble at once, on stacked weights (Lorieul §3.1). The only torch.

Each member has its own initial weights and its own order of rows. Their losses are added, so no
gradient crosses between members, and Adam works weight by weight: this is C separate trainings
that stop together.
"""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw

from demur.arrays import Ints
from demur.errors import InvalidInput
from demur.messages import option
from demur.model.scoring.inputs import Singles
from demur.model.sources.networks import Ensemble
from demur.training.options import Resample

CHECK_EVERY = 25
MIN_PATIENCE = 150  # Steps without progress; half as many as led to the best, if that is more.
MIN_GAIN = 1e-3  # Nats a tune row.
SUBSAMPLE_SHARE = 0.632  # As many different rows as a bootstrap sample holds.
CHECK_VALUES = 2**15  # Members × rows in one pass over the tune rows.
MAX_CHECK_ROWS = 4_000
MIN_GROUP = 16
GROUP_VALUES = 2**20  # Weights, and the activations of a small batch, that a CPU's cache holds.
MIN_BATCH, MAX_BATCH = 32, 256

logger = logging.getLogger("demur")


@dataclass(frozen=True)
class Recipe:
    """The widths of the hidden layers, and AdamW's settings."""

    hidden: tuple[int, ...] = (128, 128)
    learning_rate: float = 3e-3
    weight_decay: float = 0.05
    max_steps: int = 3_000


DEFAULT_RECIPE = Recipe()


def choose_device(name: str) -> torch.device:
    """`auto` is a CUDA device where there is one that works, and else the CPU."""
    if name == "auto":
        try:
            return choose_device("cuda" if torch.cuda.is_available() else "cpu")
        except InvalidInput as error:
            cause = str(error.__cause__).strip().partition("\n")[0]
            logger.warning("CUDA is reported, but cannot be used (%s). Training on the CPU.", cause)
            return torch.device("cpu")
    try:
        device = torch.device(name)
        (torch.ones(2, 2, device=device) @ torch.ones(2, 2, device=device)).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InvalidInput(
            option("device") + f" {name!r} cannot be used here. Give auto, cpu, or a device that "
            "this build of torch can reach, such as cuda:0."
        ) from error
    return device


def train_ensemble(
    train: tuple[Singles, Ints],
    tune: tuple[Singles, Ints] | None,
    classes: int,
    *,
    members: int,
    resample: Resample,
    seed: int,
    device: torch.device,
    recipe: Recipe = DEFAULT_RECIPE,
    progress: Callable[[float], None] = lambda done: None,
) -> Ensemble:
    """Train on (inputs, labels) until the ensemble's log loss on the tune rows stops falling.

    With no tune rows, train for all of the recipe's steps.
    """
    rng = np.random.default_rng(seed)
    inputs, labels = (torch.tensor(array, device=device) for array in train)
    checked = []
    if tune is not None:
        rows = rng.permutation(len(tune[1]))[:MAX_CHECK_ROWS]
        checked = [torch.tensor(array[rows], device=device) for array in tune]
    widths = (inputs.shape[1], *recipe.hidden, classes)
    average = [torch.tensor(a, device=device) for a in _initialise(members, widths, train[1], rng)]
    member_rows = draw_rows(len(labels), members, resample, rng)
    size = _group_size(widths) if device.type == "cpu" else members
    groups = [
        _MemberGroup([mean[own] for mean in average], _batches(member_rows[own], rng), recipe)
        for own in (slice(start, start + size) for start in range(0, members, size))
    ]

    best, best_loss, best_step = average, math.inf, 0
    for done, step in pairwise(_checkpoints(recipe.max_steps)):
        for group in groups:
            group.train(inputs, labels, range(done + 1, step + 1))
        if checked:
            loss = _log_loss(average, *checked)
            if loss < best_loss - MIN_GAIN:
                best, best_loss, best_step = [mean.clone() for mean in average], loss, step
            elif step - best_step >= max(MIN_PATIENCE, best_step // 2):
                break
        progress(step / recipe.max_steps)
    arrays = [parameter.cpu().numpy() for parameter in best]
    return Ensemble(weights=tuple(arrays[0::2]), biases=tuple(arrays[1::2]))


class _MemberGroup:
    """Members that take their steps together: few enough for their weights to stay in the cache.

    What is checked and kept is `average`, a running average of the weights. It does the work of a
    falling learning rate, with no need to know the length of the training beforehand.
    """

    def __init__(self, average: list[Tensor], batches: Iterator[Ints], recipe: Recipe) -> None:
        self._average, self._batches, self._recipe = average, batches, recipe
        self._parameters = [mean.clone().requires_grad_() for mean in average]
        self._first_moments = [torch.zeros_like(mean) for mean in average]
        self._second_moments = [torch.zeros_like(mean) for mean in average]
        self._steps = [mean.new_zeros(()) for mean in average]

    def train(self, inputs: Tensor, labels: Tensor, steps: range) -> None:
        for step in steps:
            rows = torch.tensor(next(self._batches), device=inputs.device)
            logits = forward(self._parameters, inputs[rows])
            # With the classes on the last axis, a softmax over two or three is not vectorised.
            log_p = logits.mT.contiguous().log_softmax(dim=1)
            torch.autograd.backward(-log_p.gather(1, labels[rows][:, None]).sum() / rows.shape[1])
            self._step()
            for mean, parameter in zip(self._average, self._parameters, strict=True):
                mean.lerp_(parameter.detach(), 9 / (step + 8))  # Mostly the last tenth of steps.

    @torch.no_grad()
    def _step(self) -> None:
        """AdamW as a function, since its class imports torch's compiler, which takes a second."""
        adamw(
            self._parameters,
            [cast(Tensor, parameter.grad) for parameter in self._parameters],
            self._first_moments,
            self._second_moments,
            [],
            self._steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._recipe.learning_rate,
            weight_decay=self._recipe.weight_decay,
            eps=1e-8,
            maximize=False,
        )
        for parameter in self._parameters:
            parameter.grad = None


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


def batch_size(rows: int) -> int:
    return min(MAX_BATCH, max(MIN_BATCH, rows // 16))


def _group_size(widths: Sequence[int]) -> int:
    values = sum((fan_in + MIN_BATCH) * fan_out for fan_in, fan_out in pairwise(widths))
    return max(MIN_GROUP, GROUP_VALUES // values)


def _checkpoints(last: int) -> list[int]:
    """0, then the steps after which the tune rows are checked: ever rarer, and ending at `last`."""
    return [step for step in range(last) if step % (CHECK_EVERY * (1 + step // 500)) == 0] + [last]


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
    size = batch_size(rows)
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
