"""Pictures of more than 8 bits are read by the camera's scale, whatever one of them holds."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import demur
from demur.errors import InvalidInput
from demur.model.bundle.storage import load_bundle
from demur.pictures.decoding import read_picture
from demur.pictures.depth import fit_scales
from tests.drawn import plate, saved, tiny_encoder

SHADES = np.asarray(plate(True, 0).resize((40, 24)))
COLOURS = np.dstack([SHADES, SHADES // 2, 255 - SHADES])


def deep(shades, white):
    return (np.asarray(shades) * (white / 255)).round().astype(np.uint16)


def png(values):
    """Pillow writes no colour of 16 bits. Each row is filtered by the one above."""
    height, width, bands = values.shape
    rows = values.astype(">u2").reshape(height, -1).view(np.uint8)
    rows = np.insert(np.diff(rows, axis=0, prepend=np.uint8(0)), 0, 2, axis=1)
    header = struct.pack(">IIBBBBB", width, height, 16, {2: 4, 3: 2, 4: 6}[bands], 0, 0, 0)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(rows.tobytes()), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each))
        for each in chunks
    )


def tiff(values, order="<", *, packed=False, more=()):
    height, width, bands = np.atleast_3d(values).shape
    data = values.astype(values.dtype.newbyteorder(order)).tobytes()
    data = zlib.compress(data) if packed else data
    tags = {256: width, 257: height, 258: 8 * values.itemsize, 259: 8 if packed else 1}
    tags |= {262: 2 if bands == 3 else 1, 273: 8, 277: bands, 278: height, 279: len(data)}
    tags |= {339: 3 if values.dtype.kind == "f" else 1, **dict(more)}
    head = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(data))
    entries = [struct.pack(f"{order}HHIHH", tag, 3, 1, tags[tag], 0) for tag in sorted(tags)]
    return head + data + struct.pack(f"{order}H", len(tags)) + b"".join(entries) + bytes(4)


def opaque(values):
    return np.dstack([values, np.full(values.shape[:2], 65535)])


def as_fitted(content):
    picture = read_picture(content)
    scales = fit_scales([picture.samples and picture.samples.extent()])
    return np.asarray(picture.pixels(scales), int)


FORMS = {
    "grey PNG": (SHADES, lambda values: saved(Image.fromarray(values))),
    "grey PNG with alpha": (SHADES, lambda values: png(opaque(values))),
    "grey TIFF": (SHADES, lambda values: tiff(values, ">")),
    "colour PNG": (COLOURS, png),
    "colour PNG with alpha": (COLOURS, lambda values: png(opaque(values))),
    "colour TIFF": (COLOURS, tiff),
    "big-endian colour TIFF": (COLOURS, lambda values: tiff(values, ">")),
    "packed colour TIFF": (COLOURS, lambda values: tiff(values, packed=True)),
    "packed big-endian TIFF": (COLOURS, lambda values: tiff(values, ">", packed=True)),
    "turned colour TIFF": (COLOURS, lambda values: tiff(np.rot90(values), more={274: 6})),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("white", [1023, 4095, 16383, 65535])
def test_grey_and_colour_of_any_depth_give_the_same_shades(form, white):
    shades, write = FORMS[form]
    assert np.array_equal(as_fitted(write(deep(shades, white))), shades)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    "values",
    [
        255 - SHADES,
        4095 - deep(SHADES, 4095),
        65535 - deep(SHADES, 4095),
        65535 - deep(SHADES, 65535),
        1 - SHADES.astype(np.float32) / 255,
    ],
    ids=["8 bits", "12 bits", "12 bits from 65535", "16 bits", "float"],
)
def test_white_is_zero_is_inverted(values, packed):
    picture = read_picture(tiff(values, packed=packed, more={262: 0}))
    assert np.array_equal(picture.pixels(), SHADES)


def test_a_negative_is_white_at_zero_under_a_fitted_scale_too():
    assert np.array_equal(
        as_fitted(tiff(4095 - deep(255 - SHADES, 4095), more={262: 0})), 255 - SHADES
    )


def test_grey_with_premultiplied_alpha_is_read():
    values = np.dstack([SHADES, np.full_like(SHADES, 255)])
    assert np.array_equal(as_fitted(tiff(values, more={338: 1})), np.dstack([SHADES] * 3))


def test_colour_in_planes_is_refused_rather_than_scrambled():
    with pytest.raises(InvalidInput, match="separate planes"):
        read_picture(tiff(deep(COLOURS, 4095), more={284: 2}))


def test_a_dent_below_zero_is_not_clipped_and_gaps_set_no_scale():
    heights = np.zeros((8, 8), np.float32)
    heights[2:4, 2:4], heights[6] = -0.03, 0.02
    heights[4], heights[5] = np.nan, np.finfo(np.float32).min
    shades = as_fitted(tiff(heights))
    assert shades[2, 2] < 20 and 120 < shades[0, 0] < 135 and shades[6, 0] > 200


def test_a_model_reads_every_picture_by_the_scale_of_its_fit(tmp_path, monkeypatch):
    monkeypatch.setenv("DEMUR_CACHE", str(tmp_path / "cache"))
    for number in range(60):
        values = deep(plate(number % 2, number), 4095)
        values[5, 5] = 65535 if number % 7 == 0 else values[5, 5]  # A hot pixel.
        path = tmp_path / "parts" / ("ok", "mark")[number % 2] / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(values).save(path)
    encoder = tiny_encoder(tmp_path / "tiny.onnx")
    demur.fit(tmp_path / "parts", encoder=encoder, members=1).save(tmp_path / "model")
    model = load_bundle(tmp_path / "model")
    assert model.card["pictures"]["scales"] == {"integer": [0, 4095]}
    assert model.card["pictures"]["size"] == 64

    shades = np.array(plate(False, 99))
    shades[20:40, 20:40] = 255
    values = deep(shades, 4095)
    values[20:40, 20:40] = 4096
    forms = saved(Image.fromarray(shades)), tiff(values), png(np.dstack([values] * 3))
    first, *others = (model.vision.see(read_picture(each)).features for each in forms)
    assert others == [first, first]


def test_a_bundle_without_scales_reads_pictures_as_at_its_fit(plates):
    vision = load_bundle(plates / "model").vision
    vision.scales = None
    negative, plain = tiff(deep(SHADES, 4095), more={262: 0}), saved(Image.fromarray(SHADES))
    assert vision.see(read_picture(negative)) == vision.see(read_picture(plain))
