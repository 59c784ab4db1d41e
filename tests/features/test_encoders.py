import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from b2m_torch import InputError
from b2m_torch.data.images import read_image
from b2m_torch.features.encoders import SHORT_NAMES, ImageEncoder, TextEncoder, full_name


@pytest.fixture
def encoder(minilm):
    return TextEncoder(full_name(minilm))


def test_the_end_of_a_long_text_counts(encoder):
    filler = "The meeting was held on Tuesday in the usual room. " * 30
    dogs, money = encoder.items(
        [filler + ending * 30 for ending in ("My puppy barks at cats. ", "Banks raise interest rates. ")]
    )
    (query,) = encoder.queries(["pets"])
    assert dogs @ query > money @ query + 0.1
    np.testing.assert_allclose(encoder.items(["short", ""])[0], encoder.loaded.encode("short"), atol=1e-5)


def test_a_models_prompts_are_used(encoder, monkeypatch):
    plain = encoder.loaded.encode(["passage: a cat", "query: a cat"])
    monkeypatch.setattr(encoder.loaded, "prompts", {"query": "query: ", "document": "", "passage": "passage: "})
    np.testing.assert_allclose(np.vstack([encoder.items(["a cat"]), encoder.queries(["a cat"])]), plain, atol=1e-5)


def test_a_folder_of_pictures_does_not_hide_the_short_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()
    assert full_name("images") == SHORT_NAMES["images"]


def test_changed_weights_are_refused(image_encoders, tmp_path):
    folder = str(shutil.copytree(image_encoders["vit"], tmp_path / "vit"))
    encoder = ImageEncoder(folder)
    record = encoder.record()
    assert ImageEncoder(**record).loaded is not None
    with torch.no_grad():
        next(encoder.loaded.parameters()).view(-1)[0] += 1e-3
    encoder.loaded.save_pretrained(folder)
    with pytest.raises(InputError, match=r"weights of the encoder .* have changed"):
        ImageEncoder(**record).items([Image.new("RGB", (4, 4))])


def test_images_are_upright_on_white_and_keep_16_bits(tmp_path):
    turned, exif = Image.new("RGB", (4, 2)), Image.Exif()
    exif[0x0112] = 6
    turned.save(tmp_path / "a.jpg", exif=exif)
    assert read_image(tmp_path / "a.jpg").size == (2, 4)
    assert read_image(Image.new("RGBA", (1, 1))).getpixel((0, 0)) == (255, 255, 255)
    assert read_image(Image.new("I;16", (1, 1), 2**15)).getpixel((0, 0)) == (128, 128, 128)
