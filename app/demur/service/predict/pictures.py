"""Checks and encodes a request's pictures, on threads that no decision waits for."""

import asyncio
import base64
import os
from concurrent.futures import ThreadPoolExecutor

from demur.errors import DemurError, InvalidInput
from demur.model.model import Model
from demur.service.active import Active
from demur.service.predict.requests import CheckedPicture, DecisionRequest, Item
from demur.settings import Settings

_THREADS = min(4, max(2, os.cpu_count() or 1))


class PictureChecker:
    """A request hands over one picture at a time, so a batch takes turns with other callers."""

    def __init__(self, settings: Settings, active: Active) -> None:
        self._settings, self._active = settings, active
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="demur-picture")

    async def check(self, request: DecisionRequest) -> DecisionRequest:
        items, loop = list(request.items), asyncio.get_running_loop()
        for index, item in enumerate(items):
            if item.image is not None:
                try:
                    picture = await loop.run_in_executor(self._threads, self._read, item.image)
                except DemurError as error:
                    raise request.locate(error, index) from None
                items[index] = item._replace(image=None, picture=picture)
        return request._replace(items=items)

    async def close(self) -> None:
        await asyncio.to_thread(self._threads.shutdown)

    def _read(self, sent: bytes | str) -> CheckedPicture:
        from demur.pictures.decoding import read_picture  # Pillow is loaded by the first picture.

        content, settings = _from_base64(sent) if isinstance(sent, str) else sent, self._settings
        picture = read_picture(content, settings.max_image_bytes, settings.max_image_pixels)
        vision = self._active.refresh().model.vision
        return CheckedPicture(content, picture.media_type, vision.see(picture) if vision else None)


def with_sight(model: Model, item: Item) -> Item:
    """For a model of pictures: the item, with its picture's features among the others."""
    vision, schema, picture = model.vision, model.schema, item.picture
    assert vision
    features = item.features
    if picture is None:
        given = (
            len(features) == len(schema.names)
            if isinstance(features, list)
            else schema.picture_names[0] in features
        )
        if given:  # As the log and the export hold them.
            return item
        raise InvalidInput("This model looks at pictures. Send one as `image`.", field="image")
    if picture.sight is None or picture.sight.key != vision.key:  # The model has just changed.
        from demur.pictures.decoding import read_picture

        picture = picture._replace(sight=vision.see(read_picture(picture.content)))
    assert picture.sight
    seen = picture.sight.features
    features = [*features, *seen.values()] if isinstance(features, list) else features | seen
    return item._replace(features=features, picture=picture)


def _from_base64(text: str) -> bytes:
    """It may be a data URL, or be wrapped in lines as the `base64` command writes it."""
    data = text.partition(",")[2] if text.startswith("data:") else text
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise InvalidInput("`image` must be a picture's bytes in base64.", field="image") from None
