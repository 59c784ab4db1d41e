import shlex

import pytest
import torch
from endpoints import Endpoint
from flags import wrong_flags
from problems import tickets, topics

from b2m_torch import InputError
from b2m_torch.cli import main


@pytest.fixture(scope="session")
def documents():
    return topics(240)


@pytest.fixture
def b2m(capsys, tmp_path, monkeypatch):
    """Run a command line in an empty folder, and give its status, standard output and standard error.

    Whatever it prints must name only flags that it has, or those of a command that it names.
    """
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        out, err = capsys.readouterr()
        if "--help" not in line and stop.value.code != 2:  # a mistake in the line itself is quoted
            assert not wrong_flags(out + err, line.partition(" ")[0]), out + err
        return stop.value.code, out, err

    return run


@pytest.fixture(scope="session")
def minilm():
    """The name of a small text encoder. It is downloaded once, into the cache of the hub's client."""
    from b2m_torch.features.encoders import SHORT_NAMES, TextEncoder

    try:
        TextEncoder(SHORT_NAMES["english"]).record()
    except InputError as error:
        pytest.skip(str(error))
    return "english"


@pytest.fixture(scope="session")
def image_encoders(tmp_path_factory):
    """The folders of two tiny models with random weights: "clip", and "vit", which has no text side."""
    import transformers as hf

    folder, size = tmp_path_factory.mktemp("encoders"), {"height": 16, "width": 16}
    small = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    vision, letters = small | {"image_size": 16, "patch_size": 8}, "abcdefghijklmnopqrstuvwxyz."
    words = ["<|startoftext|>", "<|endoftext|>", *letters, *(f"{letter}</w>" for letter in letters)]
    text = small | {"vocab_size": len(words), "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        hf.CLIPModel(hf.CLIPConfig(text_config=text, vision_config=vision, projection_dim=24)).save_pretrained(
            folder / "clip"
        )
        hf.ViTModel(hf.ViTConfig(**vision)).save_pretrained(folder / "vit")
    tokenizer = hf.CLIPTokenizer({word: n for n, word in enumerate(words)}, [])
    hf.CLIPProcessor(hf.CLIPImageProcessorPil(size=size, crop_size=size), tokenizer).save_pretrained(folder / "clip")
    hf.ViTImageProcessorPil(size=size).save_pretrained(folder / "vit")
    return {name: str(folder / name) for name in ("clip", "vit")}


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The folder of a text encoder with random weights, which knows the words of `tickets`."""
    import transformers as hf

    folder, words = (
        tmp_path_factory.mktemp("tiny"),
        sorted({*" ".join(tickets(200)[0]["text"]).split(), "query", "passage", ":"}),
    )
    vocabulary = {word: n for n, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])}
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = hf.BertModel(
            hf.BertConfig(vocab_size=len(vocabulary), hidden_dropout_prob=0, attention_probs_dropout_prob=0, **sizes)
        )
    attention = model.encoder.layer[0].attention
    for layer in (attention.self.value, attention.output.dense):  # so that the first token sums the others up
        layer.weight.data = 2 * torch.eye(32)
    model.save_pretrained(folder)
    hf.BertTokenizer(vocabulary, model_max_length=64).save_pretrained(folder)
    return str(folder)


def pytest_collection_modifyitems(items):
    """The page's tests often wait. Put first, they share the cores with tests that compute, and not with each other."""
    items.sort(key=lambda item: item.path.parent.name != "web")
