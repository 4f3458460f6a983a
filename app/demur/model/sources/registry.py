"""Every kind of source that a bundle may hold."""

from demur.model.sources.densities import Densities
from demur.model.sources.external import ExternalScores
from demur.model.sources.forest import Forest
from demur.model.sources.networks import Networks
from demur.model.sources.protocol import Source
from demur.model.sources.trees import Trees

# A blend stores its weights in this order, so a new kind goes at the end.
SOURCES: tuple[type[Source], ...] = (
    ExternalScores,
    Networks,
    Densities,
    Trees,
    Forest,
)
