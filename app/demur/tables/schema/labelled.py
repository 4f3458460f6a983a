"""Moved."""  # SHIM

from demur.tables.labelled.labelling import label_rows
from demur.tables.labelled.rows import CERTIFY_FILE, PICTURE_STAND_IN, TABLE, LabelledRows

__all__ = ["CERTIFY_FILE", "PICTURE_STAND_IN", "TABLE", "LabelledRows", "label_rows"]
