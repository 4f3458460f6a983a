"""Shots of one part count once. Parts that only look alike share a split, and each counts."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from demur.training.pictures.copies import draw_sketch, group_copies, show_one_part
from tests.drawn import saved


def wafer(ingot, number=0):
    """Those of one ingot share their grain, and have faint marks of their own."""
    grain, own = (
        gaussian_filter(np.random.default_rng(seed).standard_normal((200, 200)), 3)
        for seed in ([ingot], [ingot, number + 1])
    )
    values = 140 + 200 * grain + 30 * own
    values[60:64] = values[140:144] = 40
    return Image.fromarray(values.clip(0, 255).astype(np.uint8))


def shot(image, seed, gain=1.0):
    values = np.asarray(image) * gain + np.random.default_rng(seed).normal(0, 3, image.size)
    return Image.fromarray(values.clip(0, 255).astype(np.uint8))


def sketch(image):
    return draw_sketch(image).astype(np.float32)


AGAIN = {
    "darker": lambda part: shot(part, 1, 0.7),
    "lit from a side": lambda part: shot(part, 1, np.linspace(0.85, 1.1, 200)),
    "moved": lambda part: shot(part.rotate(2, Image.BICUBIC, translate=(3, -2)), 1),
    "JPEG": lambda part: Image.open(io.BytesIO(saved(shot(part, 0), "JPEG", quality=60))),
    "smaller": lambda part: shot(part, 0).resize((100, 100)),
}


@pytest.mark.parametrize("form", AGAIN)
def test_a_second_shot_is_told_from_a_sister_part(form):
    first = sketch(shot(wafer(0), 0))
    assert show_one_part(first, sketch(AGAIN[form](wafer(0))))
    assert not show_one_part(first, sketch(AGAIN[form](wafer(0, 1))))


def groups_of(images):
    sketches = list(map(sketch, images))
    return group_copies(
        np.array([each[::8, ::8].ravel() for each in sketches]), sketches.__getitem__
    )


def test_sisters_share_a_split_and_only_copies_are_one_part():
    images = [shot(wafer(ingot), ingot) for ingot in range(30)]
    alike, parts = groups_of([*images, images[0], shot(wafer(1), 99), shot(wafer(2, 1), 98)])
    assert alike[30:].tolist() == alike[:3].tolist() and len(set(alike)) == 30
    assert parts[30:32].tolist() == parts[:2].tolist() and len(set(parts)) == 31


def test_where_most_parts_have_a_double_all_count_as_shots():
    _, parts = groups_of([shot(wafer(n // 2, n), n) for n in range(30)])
    assert len(set(parts)) == 15
