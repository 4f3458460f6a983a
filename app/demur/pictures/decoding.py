"""Reads a picture as cameras save it."""

import io
import struct
import sys
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps, TiffImagePlugin, UnidentifiedImageError
from PIL.ExifTags import IFD, Base

from demur.errors import InvalidInput, TooLarge
from demur.pictures.depth import Samples, Scales

MEDIA_TYPES = {
    "JPEG": "image/jpeg",
    "PNG": "image/png",
    "BMP": "image/bmp",
    "TIFF": "image/tiff",
    "WEBP": "image/webp",
}
SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"})
_DAMAGE = OSError, ValueError, SyntaxError, EOFError, TypeError, KeyError, struct.error
_MOST_PREVIEWS = 16
_NO_DATA = 1e30  # A height map marks its gaps with NaN, or with the largest float.
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


class Picture(NamedTuple):
    """`image` is upright, as Pillow gives it. One of more than 8 bits also has its `samples`."""

    image: Image.Image
    samples: Samples | None
    media_type: str

    def pixels(self, scales: Scales | None = None) -> Image.Image:
        """In 8 bits, grey or RGB. What is transparent shows white, as on paper."""
        image = self.image
        if self.samples:
            plain = self.samples.in_8_bits(scales or {})
        else:
            plain = image if image.mode in ("L", "RGB") else image.convert("RGB")
        if not image.has_transparency_data:
            return plain
        alpha = image.convert("RGBA").getchannel("A")
        if alpha.getbbox() is None:  # A camera pads its pixels with a fourth byte of 0.
            return plain
        return Image.composite(plain, Image.new(plain.mode, plain.size, "white"), alpha)

    def pixels_without_scales(self) -> Image.Image:
        """As a bundle that records no scales was fitted, and so as its certificate holds."""
        image = self.image
        if image.mode.startswith(("I", "F")):
            values = np.nan_to_num(np.array(image, np.float32), copy=False)
            whites = (1, 255, 4095) if image.mode == "F" else (4095,)
            values *= 255 / next((white for white in whites if values.max() <= white), 65535)
            return Image.fromarray(values.round().clip(0, 255).astype(np.uint8))
        if image.has_transparency_data:
            black = Image.new("RGBA", image.size, "black")
            image = Image.alpha_composite(black, image.convert("RGBA"))
        return image if image.mode in ("L", "RGB") else image.convert("RGB")


def read_picture(
    content: bytes,
    most_bytes: int = sys.maxsize,
    most_pixels: int = sys.maxsize,
    *,
    first_page: bool = False,
) -> Picture:
    """Its size is checked in the header, before a pixel is decoded.

    A file of several pictures is refused, unless its `first_page` will do.
    """
    if len(content) > most_bytes:
        raise _too_large(f"{len(content):,} bytes", most_bytes, "BYTES")
    try:
        image = _open(content)
        if image.width * image.height > most_pixels:
            raise _too_large(f"{image.width:,} by {image.height:,} pixels", most_pixels, "PIXELS")
        if not first_page and _has_more_pages(_open(content)):
            raise InvalidInput(
                "The file holds several pages or frames, and a defect could be on any of them. "
                "Send one picture in a file.",
                field="image",
            )
        media_type = MEDIA_TYPES.get(str(image.format), MEDIA_TYPES["JPEG"])  # Or a camera's MPO.
        is_deep = _is_deep(image)
        upright = _load_upright(image)
        upright = upright.convert("LA") if upright.mode == "La" else upright  # Premultiplied.
        return Picture(upright, _samples(content, upright) if is_deep else None, media_type)
    except Image.DecompressionBombError:
        raise _too_large("too many pixels", most_pixels, "PIXELS") from None
    except UnidentifiedImageError:
        is_tiff = content[:4] in TiffImagePlugin.PREFIXES
        raise InvalidInput(
            "The TIFF is cut short, or has a layout of samples that is not read. Save it as PNG."
            if is_tiff
            else "The picture is not JPEG, PNG, BMP, TIFF or WebP.",
            field="image",
        ) from None
    except _DAMAGE as error:
        raise InvalidInput(
            f"The picture is cut short or damaged: {error}.", field="image"
        ) from None


def is_in_8_bits(content: bytes) -> bool:
    """Whether its header says so."""
    with suppress(Image.DecompressionBombError, InvalidInput, *_DAMAGE):
        return not _is_deep(_open(content))
    return False


def _open(content: bytes) -> ImageFile.ImageFile:
    return Image.open(io.BytesIO(content), formats=list(MEDIA_TYPES))


def _has_more_pages(image: ImageFile.ImageFile) -> bool:
    """A preview is no page. A TIFF marks those, and an MPO is a JPEG with its previews."""
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return image.format != "MPO" and getattr(image, "is_animated", False)
    for page in range(1, _MOST_PREVIEWS):
        try:
            image.seek(page)
        except EOFError:
            return False
        if not image.tag_v2.get(Base.NewSubfileType, 0) & 1:
            break
    return True


def _load_upright(image: ImageFile.ImageFile) -> Image.Image:
    """Of the EXIF tags only the orientation matters, so a fault in them does not."""
    if image.format == "TIFF":  # Pillow turns it as it loads, and would follow these pointers.
        for pointer in (IFD.Exif, IFD.GPSInfo, IFD.Interop):
            with suppress(KeyError):
                del image.getexif()[pointer]
    image.load()
    with suppress(*_DAMAGE):
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _is_deep(image: ImageFile.ImageFile) -> bool:
    """Before it is loaded."""
    if image.mode.startswith(("I", "F")):
        return True
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        is_deep = image.mode.startswith("RGB") and 16 in image.tag_v2.get(Base.BitsPerSample, ())
        if is_deep and image.tag_v2.get(Base.PlanarConfiguration) == 2:
            raise InvalidInput(
                "The TIFF keeps 16-bit colours in separate planes, which is not read. Save it "
                "with the colours of each pixel together, or as PNG.",
                field="image",
            )
        return is_deep
    return image.format == "PNG" and any(";16" in str(tile.args) for tile in image.tile)


def _samples(content: bytes, upright: Image.Image) -> Samples:
    again = _open(content)
    if not upright.mode.startswith(("I", "F")):
        return Samples(_deep_colours(again, upright))
    values = np.asarray(upright)[..., None]
    if upright.mode == "F":
        values = np.where(np.abs(values) < _NO_DATA, values, 0)
    # Pillow inverts a WhiteIsZero TIFF only up to 8 bits.
    is_negative = getattr(again, "tag_v2", {}).get(Base.PhotometricInterpretation) == 0
    if is_negative and values.dtype.itemsize == 2 and np.median(values) >= 2**15:
        return Samples(65535 - values)  # It counts down from the file's black, not the camera's.
    return Samples(values, is_negative)


def _deep_colours(again: ImageFile.ImageFile, high: Image.Image) -> NDArray[np.uint16]:
    """(h, w, 3), or (h, w, 1) for grey with alpha.

    Pillow keeps the high byte of each sample. Told the other byte order, it keeps the low one.
    """
    if again.tile[0].args == "LA;16B":  # Pillow knows no other order of this, so take all bytes.
        again.tile = [tile._replace(args="RGBA") for tile in again.tile]
        return np.asarray(_load_upright(again)).view(">u2")[..., :1].astype(np.uint16)
    for place, tile in enumerate(again.tile):
        layout, *rest = tile.args if isinstance(tile.args, tuple) else [tile.args]
        swapped = str(layout)[:-1] + _OTHER_ORDER[str(layout)[-1]]
        again.tile[place] = tile._replace(args=(swapped, *rest) if rest else swapped)
    low = np.asarray(_load_upright(again))[..., :3]
    return np.asarray(np.asarray(high)[..., :3].astype(np.uint16) << 8 | low)


def _too_large(size: str, limit: int, setting: str) -> TooLarge:
    return TooLarge(
        f"The picture has {size}, and the limit is {limit:,} (DEMUR_MAX_IMAGE_{setting}).",
        field="image",
        limit=limit,
    )
