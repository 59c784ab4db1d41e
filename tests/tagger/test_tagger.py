import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from problems import TAGS, WORDS, pictures, tickets

from b2m_torch import DataWarning, InputError, Tagger, load, read_dataset

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
TABLE, TRUTH = tickets(300)
TEXTS, ANSWERS = TABLE["text"].tolist(), list(TRUTH.values())


def share_right(tagger, items=TEXTS[200:], **options):
    return np.mean([tags == truth for tags, truth in zip(tagger.predict(items, **options), ANSWERS[200:], strict=True)])


def words_in(path):
    with zipfile.ZipFile(path) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    return [word for word in ("billing", "invoice", "courier", "monday") if word.encode() in content]


def test_descriptions_alone_give_a_guess_that_is_marked_as_one():
    tagger = Tagger({tag: " ".join(words) for tag, words in WORDS.items()}).fit(unlabeled=TEXTS[:200])
    with pytest.warns(DataWarning, match="guess from their names"):
        assert share_right(tagger) > 0.6


def test_answers_teach_it_and_its_file_predicts_the_same_and_holds_no_text(tmp_path):
    tagger = Tagger(TAGS).fit(TEXTS[:80], ANSWERS[:80], unlabeled=TEXTS[:200])
    assert share_right(tagger) > 0.85
    tagger.save(tmp_path / "tagger.pt")
    loaded = load(tmp_path / "tagger.pt")
    assert np.array_equal(loaded.predict_proba(TEXTS), tagger.predict_proba(TEXTS))
    assert loaded.predict(TEXTS[250:251]) == tagger.predict(TEXTS)[250:251]
    assert loaded.predict([]) == []
    assert words_in(tmp_path / "tagger.pt") == ["billing"]


def test_the_pool_may_or_may_not_hold_the_items_and_answers_may_be_a_table():
    y = np.array([np.isin(TAGS, tags) for tags in ANSWERS[:30]])
    first = Tagger(TAGS).fit(TEXTS[:30], ANSWERS[:30], unlabeled=TEXTS[:99])
    second = Tagger(TAGS).fit(TABLE[:30], y, unlabeled=TABLE[30:99])
    np.testing.assert_allclose(first.predict_proba(TEXTS), second.predict_proba(TEXTS), atol=1e-5)


@pytest.mark.parametrize("tags", [{"pets": "dogs and cats"}, {"pets": "", "finance": ""}])
def test_an_encoder_knows_meanings_that_share_no_word(minilm, tags, tmp_path):
    pool = [
        "my puppy barks",
        "the kitten sleeps",
        "banks raise rates",
        "I owe taxes",
        "rain all week",
        "the bus is late",
    ]
    Tagger(tags, encoder=minilm).fit(unlabeled=pool).save(tmp_path / "tagger.pt")
    p = load(tmp_path / "tagger.pt").predict_proba(["a hamster and a parrot", "mortgage loans", "", "123"])
    assert p.argmax(0).tolist() == [0, 1][: len(tags)]


def test_guesses_and_metadata_come_from_a_tables_columns():
    noise = tickets(300, seed=7)[0]["text"]
    table = pd.DataFrame({"body": noise, "llm": ["; ".join(tags) or "none" for tags in ANSWERS]})
    assert (
        share_right(Tagger(TAGS, guess_column="llm").fit(table[:30], ANSWERS[:30], unlabeled=table[:200]), table[200:])
        > 0.9
    )
    table = table.assign(desk=["payments" if "billing" in tags else "" for tags in ANSWERS], age=[3, None] * 150)
    tagger = Tagger(TAGS, text_column="body", feature_columns="desk,age").fit(table[:60], ANSWERS[:60])
    assert ["billing" in tags for tags in tagger.predict(table[200:])] == (table["desk"][200:] != "").tolist()


def test_with_no_hints_and_no_answers_nobody_gets_a_tag():
    x = np.random.default_rng(0).normal(size=(150, 20))
    assert Tagger(["a", "b"]).fit(unlabeled=x).predict(x) == [[]] * 150


@pytest.mark.parametrize("kind", ["clip", "vit"])
def test_images_may_be_paths_or_pictures(image_encoders, kind, tmp_path):
    truth = pictures(tmp_path / "images", 40)
    paths, answers = [tmp_path / "images" / name for name in truth], list(truth.values())
    with pytest.warns(DataWarning, match=r"cannot be read.*absent\.png"):
        tagger = Tagger(["red", "blue"], encoder=image_encoders[kind]).fit(
            [*paths[:30], "absent.png"], [*answers[:30], []]
        )
    assert tagger.predict(paths[30:]) == tagger.predict([Image.open(path) for path in paths[30:]]) == answers[30:]
    with pytest.raises(InputError, match=r"absent\.png"):
        tagger.predict([paths[0], "absent.png"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda tagger: tagger.predict(TEXTS), "not fitted"),
        (lambda tagger: tagger.fit(TEXTS), "with their tags"),
        (lambda tagger: tagger.fit(TEXTS[:2], [["bug"]]), "each of the 2 items"),
        (lambda tagger: tagger.fit(TEXTS[:2], [[], ["bugs"]]), "Row 1, .*: Unknown tag 'bugs'"),
        (lambda tagger: tagger.fit(unlabeled=TEXTS).predict("one text"), "put it in a list"),
        (lambda tagger: tagger.fit(unlabeled=[]), "no items"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call(Tagger(TAGS))


def test_the_commands_fit_predict_and_simulate_texts_through_a_tagger(b2m):
    TABLE.assign(labels=[";".join(tags) for tags in ANSWERS])[:200].to_csv("train.csv", index=False)
    TABLE[200:].to_csv("new.csv", index=False)
    pd.DataFrame({"tag": TAGS, "description": list(map(" ".join, WORDS.values()))}).to_csv("tags.csv", index=False)
    assert b2m("fit train.csv --labels-file tags.csv --blank-is-none --out tagger.pt")[1].startswith(
        "Fitted b2m to 200 rows"
    )
    assert b2m("predict tagger.pt new.csv --out out.csv")[0] == 0
    out, tagger = pd.read_csv("out.csv"), load("tagger.pt")
    assert (out["id"][0], tagger.tags["bug"], share_right(tagger) > 0.9) == ("t200", "crash error frozen broken", True)
    assert out["tags"].tolist() == ["; ".join(tags) or "none" for tags in tagger.predict(TEXTS[200:])]
    assert b2m("simulate train.csv --labels-file tags.csv --budget 25 --out run")[0] == 0
    assert pd.read_csv("run/curve.csv")["macro_auc"][0] > 0.95


def test_with_no_encoder_a_table_that_also_names_images_is_learned_from_its_other_columns(b2m, tmp_path):
    truth = pictures(tmp_path / "images", 40)
    labels = [";".join(tags) or "none" for tags in truth.values()]
    table = pd.DataFrame({"file": [f"images/{name}" for name in truth], "size": np.arange(40) % 7, "labels": labels})
    table.to_csv("train.csv", index=False)
    with warnings.catch_warnings(action="always"):
        status, _, notes = b2m("fit train.csv --out model.pt")
    assert (status, "--encoder images" in notes) == (0, True)
    assert load("model.pt").predict_proba(read_dataset("train.csv").x).shape == (40, 2)
