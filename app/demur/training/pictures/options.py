"""The options that only a fit of pictures has."""

from dataclasses import dataclass

from demur.errors import InvalidInput
from demur.messages import option


@dataclass(frozen=True)
class PictureOptions:
    """image  the column that names the files, unless they are in a folder for each class

    good   the class whose patches are the ordinary ones. By default the largest
    """

    image: str | None = None
    encoder: str = "facebook/dinov2-small"
    image_size: int = 224
    good: str | None = None

    def __post_init__(self) -> None:
        if not 16 <= self.image_size <= 1024:
            raise InvalidInput(
                option("image_size") + f" must be from 16 to 1024, not {self.image_size}."
            )
