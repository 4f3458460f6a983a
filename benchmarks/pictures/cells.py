"""The graded cells, dealt into folders as `demur fit` takes them."""

from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd


def read_cells() -> pd.DataFrame:
    """The columns `file` and `label`. A defect is a cell graded as more likely one than not."""
    home = Path(str(files("elpv_dataset"))) / "data"
    graded = pd.read_csv(home / "labels.csv", sep=r"\s+", names=["file", "grade", "kind"])
    labels = np.where(graded["grade"] > 0.5, "defect", "ok")
    return pd.DataFrame({"file": [home / each for each in graded["file"]], "label": labels})


def as_folder(cells: pd.DataFrame, folder: Path) -> Path:
    for _, file, label in cells.itertuples():
        (folder / label).mkdir(parents=True, exist_ok=True)
        (folder / label / file.name).symlink_to(file)
    return folder
