"""Reads a picture as cameras save it, and writes it as browsers show it."""

import io
import struct
import sys
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from demur.errors import InvalidInput, TooLarge

MEDIA_TYPES = {
    "JPEG": "image/jpeg",
    "PNG": "image/png",
    "BMP": "image/bmp",
    "TIFF": "image/tiff",
    "WEBP": "image/webp",
}
SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"})
_LARGEST_SHOWN = 4096
_DAMAGE = OSError, ValueError, SyntaxError, EOFError, TypeError, struct.error


class Picture(NamedTuple):
    """`pixels` are upright, in 8 bits, and grey or RGB."""

    pixels: Image.Image
    media_type: str


def read_picture(
    content: bytes, most_bytes: int = sys.maxsize, most_pixels: int = sys.maxsize
) -> Picture:
    """Its size is checked in the header, before a pixel is decoded."""
    if len(content) > most_bytes:
        raise _too_large(f"{len(content):,} bytes", most_bytes, "BYTES")
    try:
        image = Image.open(io.BytesIO(content), formats=list(MEDIA_TYPES))
        if image.width * image.height > most_pixels:
            raise _too_large(f"{image.width:,} by {image.height:,} pixels", most_pixels, "PIXELS")
        media_type = MEDIA_TYPES.get(str(image.format), MEDIA_TYPES["JPEG"])  # Or a camera's MPO.
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return Picture(_in_8_bits(image), media_type)
    except Image.DecompressionBombError:
        raise _too_large("too many pixels", most_pixels, "PIXELS") from None
    except UnidentifiedImageError:
        raise InvalidInput(
            "The picture is not JPEG, PNG, BMP, TIFF or WebP.", field="image"
        ) from None
    except _DAMAGE as error:
        raise InvalidInput(
            f"The picture is cut short or damaged: {error}.", field="image"
        ) from None


def for_browser(pixels: Image.Image) -> tuple[bytes, str]:
    """Written anew, so that nothing but the pixels of an upload reaches a page."""
    if max(pixels.size) > _LARGEST_SHOWN:
        pixels = ImageOps.contain(pixels, (_LARGEST_SHOWN, _LARGEST_SHOWN))
    if pixels.width * pixels.height > 2**20:
        return _written(pixels, "JPEG", quality=95, subsampling=0), MEDIA_TYPES["JPEG"]
    return _written(pixels, "PNG", compress_level=1), MEDIA_TYPES["PNG"]


def thumbnail(pixels: Image.Image, size: int = 224) -> bytes:
    small = pixels.copy()
    small.thumbnail((size, size))
    return _written(small, "JPEG", quality=85)


def _written(pixels: Image.Image, kind: str, **options: int) -> bytes:
    buffer, pixels.info = io.BytesIO(), {}
    pixels.save(buffer, kind, **options)
    return buffer.getvalue()


def _in_8_bits(image: Image.Image) -> Image.Image:
    """Many cameras save 12 bits in a file of 16. Read as 16, such a picture would be black."""
    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.array(image, np.float32), copy=False)
        whites = (1, 255, 4095) if image.mode == "F" else (4095,)
        values *= 255 / next((white for white in whites if values.max() <= white), 65535)
        return Image.fromarray(values.round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        black = Image.new("RGBA", image.size, "black")
        image = Image.alpha_composite(black, image.convert("RGBA"))
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def _too_large(size: str, limit: int, setting: str) -> TooLarge:
    return TooLarge(
        f"The picture has {size}, and the limit is {limit:,} (DEMUR_MAX_IMAGE_{setting}).",
        field="image",
        limit=limit,
    )
