"""Drawn washers on a belt: good ones, cracked ones and stained ones."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFilter

CLASSES, SHARES = ("ok", "crack", "stain"), (0.6, 0.2, 0.2)
_SIDE = 256


def draw(label: str, rng: np.random.Generator) -> Image.Image:
    """Some defects are so faint that nobody could be sure of them."""
    image = Image.new("L", (_SIDE, _SIDE), int(rng.integers(25, 50)))
    pen, centre = ImageDraw.Draw(image), _SIDE / 2 + rng.uniform(-12, 12, 2)
    metal, outer, inner = int(rng.integers(160, 210)), rng.uniform(98, 112), rng.uniform(28, 36)
    for radius, grey in ((outer, metal), (inner, 30)):
        pen.ellipse([*(centre - radius), *(centre + radius)], grey)
    angle, faintness = rng.uniform(0, 2 * np.pi), rng.uniform(0, 1) ** 3
    outwards = np.array([np.cos(angle), np.sin(angle)])
    if label == "crack":
        steps = np.linspace(inner, rng.uniform(0.65, 1) * outer, 6)[:, None]
        points = centre + steps * outwards + rng.normal(0, 3, (6, 2))
        pen.line(points.ravel().tolist(), int(40 + faintness * (metal - 50)), 3)
    elif label == "stain":
        spot, size = centre + rng.uniform(55, 80) * outwards, rng.uniform(9, 18, 2)
        pen.ellipse([*(spot - size), *(spot + size)], int(metal - 6 - 70 * (1 - faintness)))
    grain = np.asarray(image.filter(ImageFilter.GaussianBlur(1))) + rng.normal(0, 5, (_SIDE, _SIDE))
    return Image.fromarray(grain.clip(0, 255).astype(np.uint8))


def sample(count: int, rng: np.random.Generator) -> pd.DataFrame:
    """The columns `image`, as JPEG, and `label`."""
    labels, images = rng.choice(CLASSES, count, p=SHARES).tolist(), []
    for label in labels:
        buffer = io.BytesIO()
        draw(label, rng).save(buffer, "JPEG", quality=90)
        images.append(buffer.getvalue())
    return pd.DataFrame({"image": images, "label": labels})


def write_folder(folder: Path, count: int, seed: int = 0) -> Path:
    """With a folder for each class."""
    for number, image, label in sample(count, np.random.default_rng(seed)).itertuples():
        (folder / label).mkdir(parents=True, exist_ok=True)
        (folder / label / f"part-{number:04}.jpg").write_bytes(image)
    return folder
