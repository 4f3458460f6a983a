"""Handwritten digits of 8 by 8 pixels (Alpaydin and Kaynak, 1998), as scikit-learn ships them."""

import pandas as pd
from sklearn.datasets import load_digits

TARGET = "label"


def table() -> pd.DataFrame:
    """1,797 rows: 64 pixel columns, and the digit as `label`."""
    digits = load_digits()
    pixels = pd.DataFrame(digits.data, columns=digits.feature_names)
    return pixels.assign(**{TARGET: digits.target.astype(str)})
