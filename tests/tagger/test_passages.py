import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from b2m_torch import InputError, LabellingProject, Tagger, load
from b2m_torch.features import passages as features
from b2m_torch.tagger.tagger import fitted_of

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
TAGS = ["first", "second"]  # names that no text has
LETTERS = {"latin": list("abcdefghijklmnopqrstuvwxyz"), "chinese": [chr(0x4E00 + number) for number in range(900)]}


def reports(n, seed, script="latin"):
    """Texts, their tags and the sentence behind each. A tag is two words in one sentence. All texts have both."""
    generator = np.random.default_rng(seed)
    space, stop = (" ", ". ") if script == "latin" else ("", "。")
    words = ["".join(letters) for letters in np.random.default_rng(0).choice(LETTERS[script], (154, 5))]
    cues = [words[:2], words[2:4]]

    def sentence(*given):
        return space.join([*given, *generator.choice(words[4:], 5 - len(given))]).capitalize() + stop

    y = generator.random((n, 2)) < 0.4
    texts, reasons = [], []
    for row in y:
        own = [sentence(*cue) for cue in cues]
        parts = [sentence() for _ in range(generator.integers(3, 9))]
        for has, reason, cue in zip(row, own, cues, strict=True):
            parts += [reason] if has else [sentence(word) for word in cue]
        texts.append("".join(generator.permutation(parts)))
        reasons.append([reason.strip() for reason in own])
    return texts, y.astype(int), np.array(reasons)


def whole_texts_only(monkeypatch):
    monkeypatch.setattr(features, "FEWEST_PER_TEXT", np.inf)


@pytest.fixture(scope="module")
def tagger():
    texts, y, _ = reports(150, 0)
    return Tagger(TAGS).fit(texts[:100], y[:100], unlabeled=texts)


@pytest.mark.parametrize(("script", "n", "gain"), [("latin", 120, 0.3), ("latin", 300, 0.3), ("chinese", 120, 0)])
def test_passages_tell_what_whole_texts_cannot_and_are_found_with_no_marks(script, n, gain, monkeypatch):
    """300 texts are learned in two blocks."""
    texts, y, reasons = reports(n + 80, 0, script)
    tagger = Tagger(TAGS).fit(texts[:n], y[:n])
    whole_texts_only(monkeypatch)
    plain = Tagger(TAGS).fit(texts[:n], y[:n])
    with_passages, without = (average_precision_score(y[n:], own.predict_proba(texts[n:])) for own in (tagger, plain))
    assert with_passages > max(without + gain, 0.9)
    found = tagger.passages(texts[n:], tags=TAGS).sort_values(["item", "tag"])["text"].to_numpy().reshape(-1, 2)
    assert (found == reasons[n:])[y[n:] == 1].mean() > 0.9


def test_the_table_has_places_in_the_texts_as_they_were_given(tagger):
    texts = ["  \n" + text for text in reports(5, 1)[0]] + ["", "One line"]
    for items in (texts, pd.DataFrame({"text": texts}, index=range(10, 17))):
        table = tagger.passages(items, tags="second", n=2)
        assert list(table) == ["item", "tag", "start", "end", "text", "score"]
        assert table["item"].tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 6]
        assert [texts[row.item][row.start : row.end] for row in table.itertuples()] == table["text"].tolist()
        assert (table.groupby("item")["score"].diff().dropna() <= 0).all()
    given = {(item, tag) for item, row in enumerate(tagger.predict(texts)) for tag in np.array(TAGS)[row == 1]}
    assert set(tagger.passages(texts)[["item", "tag"]].itertuples(index=False, name=None)) == given != set()
    assert list(tagger.passages([])) == list(table)
    with pytest.raises(InputError, match="second"):
        tagger.passages(texts, tags=["secnod"])


def test_a_text_of_one_sentence_keeps_its_probabilities_and_no_text_depends_on_its_batch(tagger, monkeypatch):
    texts, y, reasons = reports(150, 0)
    whole_texts_only(monkeypatch)
    plain = Tagger(TAGS).fit(texts[:100], y[:100], unlabeled=texts)
    mixed = [reasons[0, 0], texts[120], reasons[1, 1], texts[121]]
    p = tagger.predict_proba(mixed)
    np.testing.assert_allclose(p[::2], plain.predict_proba(mixed[::2]), atol=1e-6)
    assert not np.allclose(p[1::2], plain.predict_proba(mixed[1::2]), atol=1e-3)
    monkeypatch.setattr(features, "MOST_AT_ONCE", 3)
    np.testing.assert_allclose(tagger.predict_proba(mixed[::-1])[::-1], p, atol=1e-5)


def test_passages_that_say_nothing_lose_their_weight():
    """The tags of one task rest on numbers beside the texts."""
    generator = np.random.default_rng(0)
    texts, y, _ = reports(150, 0)
    kinds = generator.random((150, 2)) < 0.5
    table = pd.DataFrame({"text": texts, "a": kinds[:, 0] * 1.0, "b": kinds[:, 1] * 1.0})

    def weight(labels):
        own = Tagger(TAGS, text_column="text", feature_columns=["a", "b"]).fit(table, labels.astype(int))
        whole, passages = fitted_of(own).predictor.passages.weights.mean(0)
        return passages / (whole + passages)

    assert weight(kinds) < 0.45 < 0.55 < weight(y)


def test_with_no_answers_names_find_passages_and_length_alone_changes_nothing(monkeypatch):
    texts = reports(40, 0)[0]
    texts[3] += "The refund came only after three weeks. " + texts[4]
    texts[5] = "No refund was ever paid to us. " + texts[5] * 20
    tagger = Tagger(["refund", "zzz"]).fit(unlabeled=texts)
    assert tagger.passages(texts[3:4], "refund")["text"][0] == "The refund came only after three weeks."
    assert tagger.passages(texts[6:], "Refund")["score"].median() < 0.2
    whole_texts_only(monkeypatch)
    plain = Tagger(["refund", "zzz"]).fit(unlabeled=texts)
    np.testing.assert_allclose(tagger.predict_proba(texts)[:, 1], plain.predict_proba(texts)[:, 1], atol=1e-5)


def test_a_saved_tagger_gives_the_same_and_holds_no_sentence(tagger, tmp_path):
    texts = reports(150, 0)[0]
    tagger.save(tmp_path / "tagger.pt")
    loaded = load(tmp_path / "tagger.pt")
    np.testing.assert_array_equal(loaded.predict_proba(texts[95:105]), tagger.predict_proba(texts[95:105]))
    pd.testing.assert_frame_equal(loaded.passages(texts[:5]), tagger.passages(texts[:5]))
    with zipfile.ZipFile(tmp_path / "tagger.pt") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert not any(text[:11].encode() in content for text in texts[:30])


def test_a_tagger_of_short_texts_scores_a_long_ones_passages_as_items():
    short = ["The parcel is late again", "I was charged twice today", "Where is my parcel now", "Charged too much"]
    tagger = Tagger(["billing", "shipping"]).fit(short, [["shipping"], ["billing"]] * 2)
    sentences = ["Good morning to all of you.", "My parcel is very late.", "And you charged me twice."]
    table = tagger.passages([" ".join(sentences)], ["billing", "shipping"]).set_index("tag")
    assert table["text"].to_dict() == {"shipping": sentences[1], "billing": sentences[2]}
    assert table["score"]["billing"] == pytest.approx(tagger.predict_proba(sentences)[2, 0], abs=1e-5)
    with pytest.raises(InputError, match="no text"):
        Tagger(TAGS).fit(np.eye(4), [["first"], ["second"]] * 2).passages(np.eye(4))


def test_a_project_learns_passages_from_a_teacher_and_keeps_groups(tmp_path):
    texts, y, reasons = reports(200, 0)
    truth = {text.strip(): ["first" if row[0] else "other"] for text, row in zip(texts, y, strict=True)}
    project = LabellingProject.create(
        tmp_path, texts[:130], labels=["first", "other"], groups={"kind": ["first", "other"]}
    )
    project.ask(lambda texts, tags: [truth[text] for text in texts], 130)
    tagged = project.predict(pd.DataFrame({"text": texts[130:]}))
    np.testing.assert_allclose(tagged["p_first"] + tagged["p_other"], 1, atol=1e-3)
    assert average_precision_score(y[130:, 0], tagged["p_first"]) > 0.9
    table = project.passages("first", out=tmp_path / "out.csv")
    assert (table["text"] == reasons[:130, 0])[y[:130, 0] == 1].mean() > 0.9
    assert table["item_id"].tolist() == project.predict()["item_id"].tolist()
    assert set(pd.read_csv(tmp_path / "out.csv")["source"]) == {"model"}


def test_a_long_text_is_encoded_once_by_its_passages(tiny_encoder, monkeypatch):
    from b2m_torch.features.encoders import TextEncoder

    seen, encode = [], TextEncoder.items
    monkeypatch.setattr(TextEncoder, "items", lambda self, items: seen.extend(items) or encode(self, items))
    texts = [" ".join(reports(8, seed)[0]) for seed in range(3)]
    assert min(map(len, texts)) > features.LONG_TEXT
    Tagger(TAGS, encoder=tiny_encoder).fit(unlabeled=texts)
    assert 0.9 < sum(len(text) for text in seen if " " in text) / sum(map(len, texts)) <= 1


def test_a_short_clause_among_many_sentences_is_found_for_a_tag_whose_name_says_nothing():
    generator = np.random.default_rng(0)
    fillers = [f"{first}{second}" for first in ("ba", "do", "fi", "gu") for second in ("mat", "nix", "pel", "rud")]
    clause = "Auditors may inspect books and records."
    texts = []
    for row in range(40):
        sentences = [" ".join(generator.choice(fillers, generator.integers(14, 18))) + "." for _ in range(24)]
        texts.append("\n".join(sentences[:20] + [clause] * (row % 3 == 0) + sentences[20:]))
    tagger = Tagger(["c12"]).fit(texts[:30], [["c12"] * (row % 3 == 0) for row in range(30)])
    assert set(tagger.passages(texts[30::3], "c12")["text"]) == {clause}


def test_many_short_texts_do_not_turn_off_the_passages_of_long_ones():
    long_texts = [" ".join(reports(8, seed)[0]) for seed in range(3)]
    notes = [f"Note {number} about lunch." for number in range(300)]
    assert fitted_of(Tagger(TAGS).fit(unlabeled=notes + long_texts)).predictor.passages is not None
    assert fitted_of(Tagger(TAGS).fit(unlabeled=notes + [text[:200] for text in long_texts])).predictor.passages is None
