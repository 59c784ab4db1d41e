"""Projects with descriptions, guesses, encoders and images."""

import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from problems import TAGS, WORDS, pictures, tickets

from b2m_torch import DataWarning, InputError, LabellingProject
from b2m_torch.features.encoders import TextEncoder
from b2m_torch.io.tag_lists import read_tag_list
from b2m_torch.items.guesses import read_guesses

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
DESCRIBED = {tag: " ".join(words) for tag, words in WORDS.items()}


def test_the_first_batch_has_suggestions_and_predictions_are_marked_as_guesses(truth):
    project = LabellingProject.create("p", tickets(300)[0], labels=DESCRIBED)
    batch, tagged = project.next(20), project.predict()
    assert (batch["suggested"] == ["; ".join(truth[item]) or "none" for item in batch["item_id"]]).mean() > 0.5
    assert set(tagged["source"]) == {"guess from the names"}
    np.testing.assert_allclose(project.tagger().predict_proba(tagged["text"]), tagged.filter(like="p_"), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("tags.csv", 'tag,description\nbilling,"charges, refunds"\nbug,\n'),
        ("tags.csv", "Our tags;\n;\nDescription;Name\r\ncharges, refunds;billing\r\n;bug\r\n"),
        ("tags.txt", "Tag\tDescription\nbilling\tcharges, refunds\nbug\t\n"),
        ("tags.csv", 'billing,"charges, refunds"\nbug,\n'),
        ("tags.json", '{"billing": "charges, refunds", "bug": null}'),
    ],
)
def test_a_tag_list_may_be_a_table(sheet, name, content):
    assert read_tag_list(Path(sheet(content, name))).descriptions == {"billing": "charges, refunds", "bug": ""}


@pytest.mark.parametrize("name", ["tags.txt", "tags.csv"])
def test_a_plain_tag_list_keeps_its_commas(sheet, name):
    assert read_tag_list(Path(sheet("billing\n\nshipping, late\nname\n", name))).names == [
        "billing",
        "shipping, late",
        "name",
    ]


@pytest.mark.parametrize(
    "cell", ["b: 0.25; A", '{"a": 1, "b": 0.25}', "[1, 0.25, 0]", "a, b (25%), invented", "{'b': 0.25, 'a': True}"]
)
def test_ways_to_write_a_guess(cell):
    np.testing.assert_array_equal(
        read_guesses([cell, "", "none"], ["a", "b", "c"]), [[1, 0.25, 0], [np.nan] * 3, [0] * 3]
    )


def test_a_guess_helps_and_is_never_an_answer(truth):
    pool = tickets(300, seed=7)[0].assign(tags=["; ".join(tags) or "none" for tags in truth.values()])
    project = LabellingProject.create("p", pool, labels=TAGS, guess_column="tags")
    assert (project.status()["labelled"], len(project.history())) == (0, 0)
    batch = project.next(30)
    assert list(batch) == ["item_id", "text", "suggested", "labels"]
    project.teach({item: truth[item] for item in batch["item_id"]})
    tagged = project.predict()
    assert (tagged["tags"] == pool["tags"]).mean() > 0.9
    assert (tagged["source"] == "person").sum() == 30


@pytest.mark.parametrize("kind", ["clip", "vit"])
def test_a_folder_of_images_is_a_pool_and_an_unreadable_one_is_named(b2m, image_encoders, kind):
    truth = pictures(Path("images"), 40)
    Path("images/broken.jpg").write_text("no image")
    assert "--encoder images" in b2m("init p --pool images --labels red,blue")[2]
    with pytest.warns(DataWarning, match=r"broken\.jpg"):
        project = LabellingProject.create("p", "images", labels="red,blue", encoder=image_encoders[kind])
    batch = project.next(25, "batch.xlsx")
    assert len(openpyxl.load_workbook("batch.xlsx").active._images) == 25
    project.teach({item: truth[item] for item in batch["item_id"]})
    assert project.add_items("images") == 0
    pd.DataFrame({"file": ["3.png", "broken.jpg", "5.png"]}).rename(columns={"file": "image"}).to_csv("images/new.csv")
    assert project.predict("images/new.csv")["item_id"].tolist() == ["1", "3"]
    shutil.rmtree("images")
    assert dict(project.predict()[["item_id", "tags"]].to_numpy()) == {
        k: "; ".join(v) or "none" for k, v in truth.items()
    }


def test_an_interrupted_encoder_goes_on_where_it_stopped(minilm, monkeypatch):
    sizes, encode = [], TextEncoder.items

    def encode_or_stop(self, texts):
        sizes.append(len(texts))
        if len(sizes) == 3:
            raise KeyboardInterrupt
        return encode(self, texts)

    monkeypatch.setattr(TextEncoder, "items", encode_or_stop)
    monkeypatch.setattr(TextEncoder, "part_size", 30)
    with pytest.raises(KeyboardInterrupt):
        LabellingProject.create("p", tickets(100)[0], labels="a,b", encoder=minilm)
    LabellingProject("p").next(5)
    LabellingProject("p").add_tags("c")
    LabellingProject("p").remove_items("t0")
    LabellingProject("p").next(5)
    assert sum(sizes) - sizes[2] == 100 + 27  # each text and each of their words once, but for the part that was lost


def test_a_folder_that_holds_no_encoder_leaves_no_project():
    Path("empty").mkdir()
    with pytest.raises(InputError, match="could not be loaded"):
        LabellingProject.create("p", tickets(9)[0], labels="a", encoder="empty")
    assert not Path("p").exists()


@pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
def test_the_images_of_a_subfolder_are_not_added_again(image_encoders):
    pictures(Path("all/may"), 4)
    project = LabellingProject.create("p", "all", labels=["red"], encoder=image_encoders["vit"])
    assert project.add_items("all/may") == 0
