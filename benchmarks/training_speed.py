"""Training the ensemble on stacked weights, against a loop over its members.

    python -m benchmarks.training_speed

Both sides train the same networks for the same steps, on batches of the same size, with fused
AdamW. The loop is spared the running average of the weights that demur keeps, and is timed on one
thread and on all, its better time counting.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from demur.arrays import Ints
from demur.model.scoring.inputs import Singles
from demur.training.sources.networks import DEFAULT_RECIPE, Recipe, batch_size, train_ensemble

CLASSES = 3
# The name, the rows, the inputs and the hidden layers.
CASES = (
    ("small", 500, 1, (16, 16)),
    ("default", 500, 18, DEFAULT_RECIPE.hidden),
    ("default", 5_000, 144, DEFAULT_RECIPE.hidden),
)
STEPS = {16: 200, 1_000: 25}


def train_stacked(train: tuple[Singles, Ints], members: int, recipe: Recipe) -> None:
    cpu = torch.device("cpu")
    train_ensemble(
        train, None, CLASSES, members=members, resample="none", seed=0, device=cpu, recipe=recipe
    )


def train_in_a_loop(train: tuple[Singles, Ints], members: int, recipe: Recipe) -> None:
    inputs, labels = map(torch.tensor, train)
    for _ in range(members):
        widths = pairwise((inputs.shape[1], *recipe.hidden, CLASSES))
        layers = [layer for pair in widths for layer in (nn.Linear(*pair), nn.ReLU(inplace=True))]
        network = nn.Sequential(*layers[:-1])
        optimiser = torch.optim.AdamW(
            network.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
        )
        for rows in torch.randint(len(labels), (recipe.max_steps, batch_size(len(labels)))):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(inputs[rows]), labels[rows]).backward()
            optimiser.step()


def seconds(work: Callable[[], None], threads: int) -> float:
    torch.set_num_threads(threads)
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--members", type=int, nargs="+", choices=STEPS, default=list(STEPS))
    arguments = parser.parse_args()
    threads, rng = torch.get_num_threads(), np.random.default_rng(0)
    print(f"Microseconds for one step of one member, on the CPU, with {threads} threads.\n")
    print("| networks | inputs | batch | members | loop | stacked | times as fast |")
    print("|---|---|---|---|---|---|---|")
    for name, rows, width, hidden in CASES:
        train = (rng.standard_normal((rows, width), np.float32), rng.integers(CLASSES, size=rows))
        recipe = Recipe(hidden, max_steps=25)
        trial = partial(train_in_a_loop, train, 16, recipe)
        trial()  # Torch's first calls load its kernels.
        train_stacked(train, 16, recipe)
        loop_threads = min({1, threads}, key=partial(seconds, trial))
        for members in arguments.members:
            recipe = replace(recipe, max_steps=STEPS[members])
            loop = seconds(partial(train_in_a_loop, train, members, recipe), loop_threads)
            stacked = seconds(partial(train_stacked, train, members, recipe), threads)
            scale = 1e6 / (members * recipe.max_steps)
            print(
                f"| {name} | {width} | {batch_size(rows)} | {members:,} | {loop * scale:.0f} "
                f"| {stacked * scale:.0f} | {loop / stacked:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
