"""The log's pictures, for inspectors. Pillow is loaded by the first that is shown."""

import threading
from functools import lru_cache
from typing import TYPE_CHECKING

from pydantic import Field

from demur.errors import NotFound
from demur.ledger.engine.database import Database
from demur.ledger.log import outcomes, pictures
from demur.ledger.log.pictures import StoredPicture
from demur.service.active import Active
from demur.shapes import Resource

if TYPE_CHECKING:
    from PIL import Image

_REFERENCES, _OUTCOMES_SEARCHED = 3, 500


class ReferencePicture(Resource):
    decision: int | None = Field(description="Null for one from the fit.")
    image: str = Field(description="A small JPEG, as a data URL.")


class References(Resource):
    references: dict[str, list[ReferencePicture]]


class Pictures:
    """Its methods block."""

    def __init__(self, database: Database, active: Active) -> None:
        self._database, self._active = database, active
        self._decoding = threading.Semaphore(2)  # A large picture takes 200 MB while it is open.
        self._small = lru_cache(256)(self._draw_small)

    def as_sent(self, number: int) -> StoredPicture:
        with self._database.read() as connection:
            return pictures.read_picture(connection, number)

    def for_browser(self, number: int) -> tuple[bytes, str]:
        from demur.pictures.showing import for_browser

        with self._decoding:
            return for_browser(self._pixels(number))

    def references(self) -> References:
        """By class, a few small pictures: those of the fit, or else the latest inspected."""
        vision = self._active.refresh().model.vision
        found = {
            name: [ReferencePicture(decision=None, image=each) for each in images]
            for name, images in (vision.gallery["references"] if vision else {}).items()
        }
        with self._database.read() as connection:
            ids = range(1, outcomes.last_outcome(connection) + 1)
            latest = outcomes.list_outcomes(connection, ids, _OUTCOMES_SEARCHED, falling=True)
            unused = pictures.with_pictures(connection, {each.decision for each in latest})
        for outcome in latest:
            if outcome.decision in unused:
                unused.remove(outcome.decision)  # Its earlier outcomes have been corrected.
                shown = found.setdefault(outcome.truth, [])
                if len(shown) < _REFERENCES and (image := self._small(outcome.decision)):
                    shown.append(ReferencePicture(decision=outcome.decision, image=image))
        return References(references=found)

    def _pixels(self, number: int) -> "Image.Image":
        """At the brightness at which the model sees them."""
        from demur.pictures.decoding import read_picture

        vision = self._active.refresh().model.vision
        picture = read_picture(self.as_sent(number).content, first_page=True)
        return picture.pixels(vision.scales if vision else None)

    def _draw_small(self, number: int) -> str | None:
        from demur.model.vision import data_url
        from demur.pictures.showing import thumbnail

        try:
            with self._decoding:
                return data_url(thumbnail(self._pixels(number)))
        except NotFound:  # It has just been pruned.
            return None
