"""Pictures reach the encoder as people see them."""

import io

import numpy as np
import openpyxl
import pytest
from PIL import Image

from b2m_torch import LabellingProject
from b2m_torch.data.images import read_image

RAMP = np.tile(np.linspace(0, 1, 64), (8, 1))


def through(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return np.asarray(read_image(file.getvalue()).convert("L"), float)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ((4095 * RAMP).astype(np.uint16), "PNG"),
        ((65535 * RAMP).astype(np.uint16), "TIFF"),
        (RAMP.astype(np.float32), "TIFF"),
        ((2e9 * RAMP - 1e9).astype(np.int32), "TIFF"),
    ],
)
def test_deep_pictures_keep_their_contrast(values, kind):
    assert through(Image.fromarray(values), kind) == pytest.approx(255 * RAMP, abs=2)


@pytest.mark.parametrize("shade", [0, 255])
def test_a_drawing_stands_out_from_its_ground(shade):
    pixels = np.full((8, 64, 4), shade, np.uint8)
    pixels[..., 3] = 255 * (RAMP > 0.8)
    assert through(Image.fromarray(pixels), "PNG")[0, [0, -1]].tolist() == [255 - shade, shade]


@pytest.mark.parametrize(
    "odd_entry", [b"", b"\x01\x1a\x00\x02\x00\x00\x00\x03ab\x00\x00"], ids=["plain", "a text for a number"]
)
def test_a_photograph_is_upright_whatever_else_its_exif_says(odd_entry):
    turned = b"\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00"
    exif = b"Exif\0\0MM\0*\0\0\0\x08\0" + bytes([1 + bool(odd_entry)]) + turned + odd_entry + bytes(4)
    upright = through(Image.fromarray((255 * RAMP).astype(np.uint8)), "JPEG", exif=exif)
    assert upright == pytest.approx(255 * RAMP.T, abs=4)


def test_a_phones_heic_is_read():
    import pillow_heif

    pillow_heif.from_pillow(Image.fromarray((255 * RAMP).astype(np.uint8)).convert("RGB")).save(file := io.BytesIO())
    assert np.asarray(read_image(file.getvalue()).convert("L"), float) == pytest.approx(255 * RAMP, abs=8)


@pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
def test_a_sheet_with_pictures_offers_no_sorting(image_encoders, tmp_path):
    pictures = [Image.new("RGB", (16, 16), colour) for colour in ("red", "blue")]
    project = LabellingProject.create(tmp_path / "p", pictures, labels=["red"], encoder=image_encoders["clip"])
    project.next(2, tmp_path / "batch.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "batch.xlsx").active
    assert (len(sheet._images), sheet.auto_filter.ref) == (2, None)
