import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import close_session
from PIL import Image

from b2m_torch import InputError, LabellingProject, load
from b2m_torch.data.images import read_image
from b2m_torch.features.encoders import SHORT_NAMES, ImageEncoder, TextEncoder, batches_by_length, full_name
from b2m_torch.features.pretrained import QuickLinear, checksum, quickened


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


def test_batches_and_quick_layers_give_the_librarys_own_vectors(encoder):
    from sentence_transformers import SentenceTransformer

    texts = [" ".join(["word"] * n + [str(n)]) for n in np.random.default_rng(0).integers(40, size=50)]
    plain = SentenceTransformer(encoder.name, local_files_only=True).encode(texts)
    np.testing.assert_allclose(encoder.items(texts), plain, atol=1e-5)


@pytest.mark.skipif(not hasattr(torch.ops.mkldnn, "_linear_pointwise"), reason="This torch has no oneDNN.")
@pytest.mark.parametrize(("instructions", "kind"), [("AVX512", QuickLinear), ("AVX2", torch.nn.Linear)])
def test_only_avx512_gets_onednn_and_the_product_is_the_same(instructions, kind, monkeypatch):
    monkeypatch.setattr("torch.backends.cpu.get_cpu_capability", lambda: instructions)
    layer = quickened(torch.nn.Linear(8, 4))
    x = torch.randn(3, 5, 8)
    assert type(layer) is kind
    with torch.no_grad():
        torch.testing.assert_close(layer(x), x @ layer.weight.T + layer.bias)


def test_batches_have_every_text_once_and_little_padding():
    lengths = np.random.default_rng(0).lognormal(3, 0.6, 2000).astype(int) + 2
    batches = batches_by_length(lengths.tolist(), "cpu")
    assert sorted(row for rows in batches for row in rows) == list(range(2000))
    assert sum(len(rows) * lengths[rows].max() for rows in batches) < 1.06 * lengths.sum()


def test_a_cached_model_loads_without_a_question_to_the_hub(encoder, monkeypatch):
    asked = []
    monkeypatch.setattr("socket.socket.connect", lambda _, address: asked.append(address) or 1 / 0)
    monkeypatch.setattr("socket.getaddrinfo", lambda *address, **_: asked.append(address) or 1 / 0)
    close_session()
    assert TextEncoder.load(encoder.name, 2, "cpu", None).encode("a").shape == (384,)
    assert asked == []


def test_an_untrained_pooler_is_not_used_but_by_what_was_stored_with_it(image_encoders, tmp_path):
    import transformers as hf

    folder, picture = str(shutil.copytree(image_encoders["vit"], tmp_path / "vit")), Image.new("RGB", (16, 16), "red")
    (classifier := hf.ViTForImageClassification.from_pretrained(folder)).save_pretrained(folder)
    pixels = hf.ViTImageProcessorPil.from_pretrained(folder)([picture], return_tensors="pt")
    first = classifier.vit(**pixels).last_hidden_state[:, 0].detach()
    np.testing.assert_allclose(ImageEncoder(folder).items([picture]), first / first.norm(), atol=1e-5)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        released = hf.AutoModel.from_pretrained(folder)
    pooled = released(**pixels).pooler_output.detach()
    stored = ImageEncoder(folder, checksum(released.parameters()), None)
    np.testing.assert_allclose(stored.items([picture]), pooled / pooled.norm(), atol=1e-5)


def test_a_model_in_16_bits_runs_in_32(tiny_encoder, tmp_path):
    import transformers as hf

    folder = str(shutil.copytree(tiny_encoder, tmp_path / "half"))
    hf.AutoModel.from_pretrained(folder).half().save_pretrained(folder)
    assert {weight.dtype for weight in TextEncoder(folder).loaded.parameters()} == {torch.float32}


def test_e5_gets_its_prefixes_but_for_what_was_stored_without(tiny_encoder, tmp_path):
    new, plain = TextEncoder(str(shutil.copytree(tiny_encoder, tmp_path / "e5-small-v2"))), TextEncoder(tiny_encoder)
    found = np.vstack([new.items(["refund"]), new.queries(["refund"])])
    np.testing.assert_allclose(found, plain.items(["passage: refund", "query: refund"]), atol=1e-6)
    stored = TextEncoder(new.name, new.weights, None)
    np.testing.assert_allclose(stored.items(["refund"]), plain.items(["refund"]), atol=1e-6)
    assert stored.key != new.key


def test_a_router_sends_queries_and_documents_their_own_ways(tiny_encoder, tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Router

    body = list(SentenceTransformer(tiny_encoder))
    model = SentenceTransformer(modules=[*body, Router.for_query_document([Dense(32, 8)], [Dense(32, 8)])])
    model.save(str(tmp_path))
    encoder, options = TextEncoder(str(tmp_path)), {"normalize_embeddings": True}
    np.testing.assert_allclose(encoder.queries(["refund"]), model.encode_query(["refund"], **options), atol=1e-6)
    np.testing.assert_allclose(encoder.items(["refund"]), model.encode_document(["refund"], **options), atol=1e-6)
    assert encoder.tells_tasks_apart


def test_static_embeddings_serve_as_an_encoder(tiny_encoder, tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    model = SentenceTransformer(modules=[StaticEmbedding(TextEncoder(tiny_encoder).loaded.tokenizer, embedding_dim=8)])
    model.save(str(tmp_path))
    texts = ["refund " * 500, "parcel"]
    np.testing.assert_allclose(
        TextEncoder(str(tmp_path)).items(texts), model.encode(texts, normalize_embeddings=True), atol=1e-5
    )


def change_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def set_pooling(config):
    config.update({name: False for name in config if name.startswith("pooling_mode_")})
    config.update({"pooling_mode": "max"} if "pooling_mode" in config else {"pooling_mode_max_tokens": True})


def swap_two_words(tokenizer):
    vocabulary = tokenizer["model"]["vocab"]
    first, second = list(vocabulary)[-2:]
    vocabulary[first], vocabulary[second] = vocabulary[second], vocabulary[first]


TEXT_CHANGES = {
    "pooling": ("1_Pooling/config.json", set_pooling),
    "length": ("sentence_bert_config.json", lambda own: own.update(max_seq_length=48)),
    "query prompt": ("config_sentence_transformers.json", lambda own: own.update(prompts={"query": "query: "})),
    "item prompt": ("config_sentence_transformers.json", lambda own: own.update(prompts={"document": "passage: "})),
    "lower case": ("tokenizer_config.json", lambda own: own.update(do_lower_case=False)),
    "vocabulary": ("tokenizer.json", swap_two_words),
}
CHANGED = r"settings of the encoder .* have changed"


@pytest.fixture
def text_folder(tiny_encoder, tmp_path):
    TextEncoder(tiny_encoder).loaded.save(str(tmp_path / "encoder"), create_model_card=False)
    return tmp_path / "encoder"


@pytest.mark.parametrize(("file", "change"), TEXT_CHANGES.values(), ids=TEXT_CHANGES)
def test_changed_settings_of_a_text_encoder_are_refused(text_folder, file, change):
    record = json.loads(json.dumps(TextEncoder(str(text_folder)).record()))
    change_json(text_folder / file, lambda _: None)
    assert TextEncoder(**record).items(["a text"]).shape == (1, 32)
    change_json(text_folder / file, change)
    with pytest.raises(InputError, match=CHANGED):
        TextEncoder(**record).items(["a text"])


@pytest.mark.parametrize("change", [{"size": {"height": 32, "width": 32}}, {"image_mean": [0.485, 0.456, 0.406]}])
def test_changed_settings_of_an_image_processor_are_refused(image_encoders, tmp_path, change):
    folder = shutil.copytree(image_encoders["vit"], tmp_path / "vit")
    record = ImageEncoder(str(folder)).record()
    change_json(folder / "preprocessor_config.json", lambda own: own.update(change))
    with pytest.raises(InputError, match=CHANGED):
        ImageEncoder(**record).items([Image.new("RGB", (4, 4))])


@pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
def test_a_tagger_and_a_project_refuse_a_changed_pooling(text_folder, tmp_path):
    texts = ["I was charged twice", "The parcel is late"]
    project = LabellingProject.create(tmp_path / "project", texts, labels=["billing", "parcel"], encoder=text_folder)
    project.export(tmp_path / "tagger.pt")
    change_json(text_folder / "1_Pooling/config.json", set_pooling)
    with pytest.raises(InputError, match=CHANGED):
        load(tmp_path / "tagger.pt").predict(["a new text"])
    with pytest.raises(InputError, match=CHANGED):
        project.predict(["a new text"])


def test_a_probe_survives_the_rounding_of_half_precision(encoder):
    record = encoder.record()
    rounded = copy.deepcopy(encoder.loaded).half().float()
    assert encoder._probe_of(rounded) != record["probe"]
    assert encoder._matches_probe(rounded)


def test_a_record_without_a_probe_is_checked_by_its_tags_vectors(text_folder, monkeypatch):
    tags = {"billing": "charged twice", "parcel": "late"}
    first = TextEncoder(str(text_folder))
    stored = first.tags(tags)
    record = {name: value for name, value in first.record().items() if name != "probe"}
    earlier = TextEncoder(**record)
    earlier.check_tag_vectors(tags, stored)
    assert earlier.record() == record
    assert earlier.key == first.key == f"{first.weights}-2"
    monkeypatch.setattr(earlier, "tags", None)  # a second check encodes nothing
    earlier.check_tag_vectors(tags, stored)

    change_json(text_folder / "1_Pooling/config.json", set_pooling)
    changed = TextEncoder(**record)
    for _ in range(2):
        with pytest.raises(InputError, match=CHANGED):
            changed.check_tag_vectors(tags, stored)
