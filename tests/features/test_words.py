import math

import numpy as np
import pytest
from problems import tickets
from sklearn.feature_extraction.text import HashingVectorizer

from b2m_torch.features.name_hints import Described, NameHints
from b2m_torch.features.words import N_BUCKETS, OPENING, TOKEN, Bag, hashed_counts


def test_counts_equal_those_of_hashing_every_text_whole():
    texts = ["Hello, hello  WORLD!", "", "a", "long text " * 40 + "end", "ünï code's x_y 3.5"]
    shared = {"n_features": N_BUCKETS, "alternate_sign": False, "norm": None}
    words = HashingVectorizer(token_pattern=r"\w+|[^\w\s]", **shared).transform(texts)
    grams = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 4), **shared).transform(t[:OPENING] for t in texts)
    assert (hashed_counts(texts) != words + grams).nnz == 0


def test_words_in_other_scripts():
    assert TOKEN.findall("app崩溃了 हिंदी भाषा") == ["app", "崩", "溃", "了", "हिंदी", "भाषा"]
    overlap = (lambda counts: (counts @ counts.T).toarray())(
        hashed_counts(["我的发票有问题", "发票在哪里", "程序崩溃了", "🙂 !"])
    )
    assert overlap[0, 1] > overlap[0, 2] == 0 < overlap[3, 3]


def hints_of(texts, tags, statistics):
    hints, names = NameHints(dict.fromkeys(tags, ""), statistics)(Described(Bag.of(texts), hashed_counts(texts)))
    return dict(zip(names, hints.scores.transpose(2, 0, 1), strict=True))


def test_a_name_is_found_exactly_roughly_and_in_part():
    texts = ["my card was lost or stolen", "I lost it", "Refunded twice", "a refund", "我的发票", "referee"]
    hints = hints_of(texts, ["lost_stolen", "refund", "发票"], {})
    found = {name: [np.flatnonzero(column).tolist() for column in scores.T] for name, scores in hints.items()}
    assert found["name"] == [[0], [3], [4]]
    assert found["name, roughly"] == [[0], [2, 3], [4]]
    assert found["part of the name"] == [[0, 1], [2, 3], [4]]
    assert hints["name"][0, 0] == pytest.approx(-math.log(1 / 6 + 0.01) / 4)


def test_later_items_get_the_pools_statistics():
    texts, statistics = tickets(40)[0]["text"].tolist(), {}
    whole, part = (hints_of(some, ["refund", "crash error"], statistics) for some in (texts, texts[3:5]))
    for name, scores in part.items():
        np.testing.assert_allclose(scores, whole[name][3:5], atol=1e-5)
