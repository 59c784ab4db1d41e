"""Themes, drift and the report, where texts are long."""

import html
import json
import re
import warnings

import numpy as np
import pandas as pd
import pytest

from b2m_torch import LLM, DataWarning, LabellingProject
from b2m_torch.analysis import passage_drift
from b2m_torch.analysis.drift import PassageRows, drift
from b2m_torch.data.items import Items
from b2m_torch.data.rows import Rows
from b2m_torch.features.encoders import TextEncoder
from b2m_torch.features.featuriser import Featuriser
from b2m_torch.features.passages import Cut
from b2m_torch.labelling.sheets.theme_lists import theme_table
from b2m_torch.labelling.store.database import transaction
from b2m_torch.tagger.sampling import Sample, Sampling

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
FILLER = [
    f"{first}{second}" for first in ("ba", "do", "fi", "gu", "ke", "lo") for second in ("mat", "nix", "pel", "rud")
]
CLAUSES = {"insurance": "Insurance covers fire and flood damage", "auditors": "Auditors may inspect books and records"}
NEW_CLAUSE = "Disputes go before an arbitrator overseas"


def contracts(n, seed=0):
    """Texts of 24 sentences, and each id's tags. A tag brings one more sentence, far from the start."""
    generator = np.random.default_rng(seed)
    truth = {f"c{seed}-{row}": [tag for tag in CLAUSES if generator.random() < 0.3] for row in range(n)}
    texts = []
    for tags in truth.values():
        sentences = [" ".join(generator.choice(FILLER, 16)).capitalize() + "." for _ in range(24)]
        for tag in tags:
            sentences.insert(generator.integers(20, 24), f"{CLAUSES[tag]} {generator.choice(FILLER)}.")
        texts.append(" ".join(sentences))
    return pd.DataFrame({"id": list(truth), "text": texts}), truth


ITEMS, TRUTH = contracts(45)
INSURED = {item for item, tags in TRUTH.items() if "insurance" in tags}


def with_private_notes(folder, **options):
    """The notes are learned from, come first, and tell of the tags better than the texts do."""
    notes = [
        f"Our secret: {' and '.join(tags * 3) or 'nothing'} matters, as we said to {FILLER[row % 24]} on day {row}"
        for row, tags in enumerate(TRUTH.values())
    ]
    project = LabellingProject.create(folder, ITEMS.assign(remarks=notes)[["id", "remarks", "text"]], **options)
    layout = project._snapshot().features.layout
    assert (set(layout.text_columns), layout.outgoing_columns) == ({"remarks", "text"}, ["text"])
    return project


def test_a_clause_is_a_theme_that_shows_its_passages_and_becomes_a_tag(tmp_path, endpoint):
    project = with_private_notes(tmp_path)
    endpoint.fault = lambda _: {"items": lambda _: []}
    themes = project.themes(8, teacher=LLM(endpoint.url, model="m"))
    (number,) = [number for number, ids in themes["item_ids"].items() if sorted(ids) == sorted(INSURED)]
    assert themes.loc[number, "share"] == len(INSURED) / len(ITEMS)
    sent = json.dumps(endpoint.requests, default=str)
    assert CLAUSES["insurance"] in sent
    assert "secret" not in sent

    project.remove_items(themes.loc[number, "item_ids"][:1])
    with transaction(tmp_path) as store:
        examples = theme_table(store, with_examples=True).loc[number, "examples"]
    assert list(examples) == themes.loc[number, "item_ids"][1:4]
    assert all(re.fullmatch(CLAUSES["insurance"] + r" \w+\.", text) for text in examples.values())

    project.keep_themes({number: "α"})
    p = project.predict().set_index("item_id")["p_α"]
    assert p[p.index.isin(INSURED)].min() > p[~p.index.isin(INSURED)].max()
    later = [set(ids) for ids in project.themes(8)["item_ids"]]
    assert set(p.index) & INSURED not in later
    assert {item for item in p.index if "auditors" in TRUTH[item]} in later


def test_a_footer_is_set_aside_and_a_clause_that_is_repeated_is_not(tmp_path):
    footer = (
        " Printed by the records office, which keeps the only valid copy of this paper and of every schedule to it."
    )
    clause = (
        " The tenant shall keep all windows and doors of the building locked at night and on every public holiday. "
    )
    texts = [
        text.replace(". ", "." + clause, row % 3 == 0) + footer * (row < 20) for row, text in ITEMS["text"].items()
    ]
    project = LabellingProject.create(tmp_path, ITEMS.assign(text=texts))
    themes = project.themes(8)
    assert set(ITEMS["id"][::3]) in list(map(set, themes["item_ids"]))
    assert set(ITEMS["id"][:20]) not in list(map(set, themes["item_ids"]))
    assert list(map(set, project.themes_set_aside()["item_ids"])) == [set(ITEMS["id"][:20])] * 2


def test_long_texts_are_encoded_once_and_never_whole(tmp_path, tiny_encoder, monkeypatch):
    seen = []

    def items(_, texts):
        seen.extend(texts)
        return np.random.default_rng(len(seen)).normal(size=(len(texts), width)).astype(np.float32)

    width = TextEncoder(str(tiny_encoder)).items(["a"]).shape[1]
    monkeypatch.setattr(TextEncoder, "items", items)
    project = LabellingProject.create(tmp_path, ITEMS[:10], encoder=str(tiny_encoder))
    project.keep_themes(project.themes(2)[:1])
    project.next(1)
    sentences = [text for text in seen if text.endswith(".") and text.count(" ") == 15]
    assert len(sentences) == 10 * 24
    assert max(map(len, seen)) < 200


def test_a_sample_that_is_drawn_in_parts_has_the_passages_of_one_drawn_at_once():
    featuriser = Featuriser(CLAUSES, None)
    texts = ITEMS["text"].tolist()
    whole = Sample(*featuriser.with_passages(Items(texts), may_cut=True), texts)
    sampling = Sampling(n_items=40, n_passages=800)
    at_once = sampling.joint(None, whole)
    in_parts = sampling.joint(sampling.joint(None, whole.only(np.arange(38))), whole.only(np.arange(38, 45)))
    assert in_parts.texts == at_once.texts
    assert in_parts.passages.sizes[:-1].sum() < 800 <= len(in_parts.passages.spans)
    np.testing.assert_array_equal(in_parts.passages.spans, Cut.of(in_parts.texts).spans)


def test_predict_warns_of_a_clause_that_only_passages_show(tmp_path):
    project = LabellingProject.create(tmp_path, ITEMS, labels=list(CLAUSES))
    project.teach(dict(list(TRUTH.items())[:10]))
    new = contracts(45, seed=1)[0]
    new.loc[::2, "text"] += f" {NEW_CLAUSE}."
    with pytest.warns(DataWarning, match="differ from"):
        project.predict(new)
    with pytest.warns(DataWarning, match="differ from"):
        project.predict_file(new, tmp_path / "tagged.csv")


def test_a_new_clause_is_noticed_and_shown_by_its_passage(tmp_path, monkeypatch):
    monkeypatch.setattr(passage_drift, "MOST_PASSAGES", 2000)  # so that texts are sampled
    project = LabellingProject.create(tmp_path, ITEMS, labels=list(CLAUSES))
    project.teach(dict(list(TRUTH.items())[:10]))
    new = contracts(45, seed=1)[0]
    assert not project.drift(new)["differs"]
    new.loc[::3, "text"] += f" {NEW_CLAUSE}."
    result = project.drift(new)
    assert result["differs"]
    for own in result["most_unlike"][:5]:
        text = new.set_index("id").loc[own["item_id"], "text"]
        assert own["text"] == f"{NEW_CLAUSE}." == text[own["start"] : own["end"]]
    with warnings.catch_warnings(record=True, action="always") as caught:
        project.add_items(new)
    (words,) = [str(own.message) for own in caught if "differ from" in str(own.message)]
    assert set(re.findall(r"c1-\d+", words)) <= set(new["id"][::3])


def test_passages_that_are_alike_within_each_text_raise_no_false_alarms():
    """Shuffling passages would raise one every time. At 3%, more than 4 of 30 has a chance of 0.2%."""
    generator = np.random.default_rng(0)
    alarms = 0
    for _ in range(30):
        texts = generator.normal(size=(30, 8))
        owners = np.repeat(np.arange(30), generator.integers(2, 20, 30))
        passages = texts[owners] + generator.normal(0, 0.2, (len(owners), 8))
        alarms += drift(Rows(texts[:20]), Rows(texts[20:]), PassageRows(Rows(passages), owners)).differs
    assert alarms <= 4


def test_the_report_quotes_a_tags_passage_from_outgoing_text_and_says_who_chose_it(tmp_path):
    project = with_private_notes(tmp_path / "project", labels=list(CLAUSES))
    project.teach(dict(list(TRUTH.items())[:30]))
    project.report(tmp_path / "report.html")
    page = html.unescape((tmp_path / "report.html").read_text())
    quotes = re.findall(r"<blockquote[^>]*>(.*?) \w+\. <small>\((.*?)\)", page)
    said = "tagged by a person; the model chose this passage"
    assert sorted(quotes) == sorted((clause, said) for clause in CLAUSES.values() for _ in range(2))
    assert "secret" not in page
