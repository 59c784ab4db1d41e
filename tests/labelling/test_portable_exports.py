"""An export must also load in transformers 4, so these tests hold its files to what that version reads."""

import json

import numpy as np
import pytest
import tokenizers
import transformers as hf

from b2m_torch.data.scheme import Scheme
from b2m_torch.features.encoders import TextEncoder
from b2m_torch.tuning import folders
from b2m_torch.tuning.network import Network
from b2m_torch.tuning.portable import save_model

TEXTS = ["a Bug in the app", "Größe 日本語", "the bug " * 40]
SIZES = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}


def read(file):
    return json.loads(file.read_text(encoding="utf-8"))


def generic_tokenizer():
    """Of the class that the multilingual encoder has, with a list of tokens that version 4 cannot read."""
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="<unk>"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=True)
    trainer = tokenizers.trainers.BpeTrainer(special_tokens=["<pad>", "<unk>", "<extra>"], show_progress=False)
    backend.train_from_iterator(TEXTS, trainer)
    special = {"pad_token": "<pad>", "unk_token": "<unk>", "extra_special_tokens": ["<extra>"]}
    return hf.PreTrainedTokenizerFast(tokenizer_object=backend, model_max_length=32, add_prefix_space=True, **special)


@pytest.fixture(scope="module")
def modern_encoder(tmp_path_factory):
    folder, tokenizer = tmp_path_factory.mktemp("modern"), generic_tokenizer()
    ids = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"), 0)
    config = hf.ModernBertConfig(vocab_size=len(tokenizer), global_rope_theta=80, local_rope_theta=20, **ids, **SIZES)
    hf.ModernBertModel(config).bfloat16().save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def export(encoder, folder):
    network = Network(TextEncoder(encoder), 2, is_one_group=False)
    network.items(TEXTS)  # as in training, which leaves its truncation in the tokenizer
    counts = {"answers": 1, "guesses": 0, "examples": 0, "texts": 1, "longer": 0}
    folders.write(network, Scheme({"a": "", "b": ""}), counts, None, folder)
    return network


@pytest.mark.parametrize("encoder", ["tiny_encoder", "modern_encoder"])
def test_the_tokenizer_is_a_plain_file_under_a_class_that_both_versions_have(encoder, request, tmp_path):
    network = export(request.getfixturevalue(encoder), tmp_path)
    settings = read(tmp_path / "tokenizer_config.json")
    assert settings["tokenizer_class"] == "PreTrainedTokenizerFast"
    assert "extra_special_tokens" not in settings
    assert settings["add_prefix_space"] is (encoder == "modern_encoder")
    assert settings["model_input_names"] == ["input_ids", "attention_mask"]

    plain = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert plain.truncation is None
    plain.enable_truncation(read(tmp_path / "sentence_bert_config.json")["max_seq_length"])
    assert [own.ids for own in plain.encode_batch(TEXTS)] == network.tokens(TEXTS)

    tag = hf.pipeline("text-classification", str(tmp_path), top_k=None, truncation=True)
    assert tag.tokenizer(TEXTS, truncation=True)["input_ids"] == network.tokens(TEXTS)
    scores = [{own["label"]: own["score"] for own in row} for row in tag(TEXTS, batch_size=3)]
    np.testing.assert_allclose([[row["a"], row["b"]] for row in scores], network.items(TEXTS), atol=1e-5)


def test_modernberts_rotary_settings_also_have_their_older_names(modern_encoder, tmp_path):
    export(modern_encoder, tmp_path)
    config = read(tmp_path / "config.json")
    assert (config["global_rope_theta"], config["local_rope_theta"]) == (80, 20)


def test_an_encoder_in_bfloat16_does_not_round_the_trained_weights(modern_encoder):
    network = Network(TextEncoder(modern_encoder), 2, is_one_group=False)
    network.module.classifier.bias.data += 1.001
    network.keep_weights()
    np.testing.assert_array_equal(network.on(network.encoder).items(TEXTS), network.items(TEXTS))


def test_a_single_rotary_setting_also_has_its_older_name(tmp_path):
    config = hf.Qwen3Config(vocab_size=8, num_key_value_heads=2, rope_theta=80, **SIZES)
    save_model(hf.Qwen3ForSequenceClassification(config), tmp_path)
    assert read(tmp_path / "config.json")["rope_theta"] == 80
