"""Novelty: how a row's density ranks among those of the tune rows."""

from dataclasses import dataclass

from demur.arrays import Floats

# Rounding depends on the size of a batch. Without this margin a copy of a tune row would rank on
# either side of it by chance.
TOLERANCE = 1e-6


@dataclass(frozen=True)
class Novelty:
    """The tune rows' log densities under the mixtures, in rising order."""

    log_densities: Floats

    def share_denser(self, log_density: Floats) -> Floats:
        """(n,) the share of tune rows that are denser than each row: 1 for a row like none."""
        rows = len(self.log_densities)
        return (rows - self.log_densities.searchsorted(log_density + TOLERANCE, "right")) / rows
