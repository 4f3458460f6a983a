import io

import numpy as np
import pytest
from PIL import Image

from demur.errors import InvalidInput, TooLarge
from demur.pictures.decoding import for_browser, read_picture
from tests.drawn import plate, saved

GREY = plate(True, 0).resize((64, 48))
TURNED = Image.Exif()
TURNED[0x0112] = 6


def deep(white):
    return Image.fromarray((np.asarray(GREY) * (white / 255)).round().astype(np.uint16))


FORMS = {
    "BMP": saved(GREY, "BMP"),
    "palette": saved(GREY.convert("P")),
    "alpha": saved(GREY.convert("RGBA")),
    "grey with alpha": saved(GREY.convert("LA")),
    "16-bit PNG": saved(deep(65535)),
    "16-bit TIFF": saved(deep(65535), "TIFF"),
    "12 bits in 16": saved(deep(4095), "TIFF"),
    "float TIFF": saved(Image.fromarray(np.asarray(GREY, np.float32) / 255), "TIFF"),
    "WebP": saved(GREY, "WEBP", lossless=True),
    "CMYK JPEG": saved(GREY.convert("CMYK"), "JPEG", quality=100),
    "turned JPEG": saved(GREY.rotate(90, expand=True), "JPEG", quality=100, exif=TURNED),
    "turned TIFF": saved(GREY.rotate(90, expand=True), "TIFF", exif=TURNED),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_pixels_and_a_browser_can_show_them(form):
    shown, media_type = for_browser(read_picture(FORMS[form]).pixels)
    pixels = np.asarray(Image.open(io.BytesIO(shown)).convert("L"), int)
    assert media_type == "image/png" and np.abs(pixels - np.asarray(GREY)).max() <= 2


@pytest.mark.parametrize("form", FORMS)
def test_a_cut_file_is_refused(form):
    for length in (0, 12, len(FORMS[form]) // 2):
        with pytest.raises(InvalidInput):
            read_picture(FORMS[form][:length])


def test_other_formats_and_large_pictures_are_refused():
    for content in (saved(GREY, "GIF"), b'<svg xmlns="http://www.w3.org/2000/svg"/>'):
        with pytest.raises(InvalidInput, match="not JPEG"):
            read_picture(content)
    for side in (8_000, 20_000):
        with pytest.raises(TooLarge, match="PIXELS"):
            read_picture(saved(Image.new("1", (side, side)))[:200], most_pixels=50_000_000)
