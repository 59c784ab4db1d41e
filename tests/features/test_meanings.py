from itertools import product
from string import ascii_lowercase
from types import SimpleNamespace
from zlib import crc32

import numpy as np
import pytest

from b2m_torch.data.rows import Rows
from b2m_torch.features import meanings as module
from b2m_torch.features.meanings import meanings
from b2m_torch.features.scaling import Features

POOL = ["dog cat", "cat bank", "cat dog loan bank"]


def vector(word):
    values = np.random.default_rng(crc32(word.encode())).normal(size=5).astype(np.float32)
    return values / np.linalg.norm(values)


@pytest.fixture
def encoder():
    asked = []
    return SimpleNamespace(
        part_size=3, asked=asked, items=lambda new: asked.append(new) or np.stack([*map(vector, new)])
    )


@pytest.fixture
def statistics():
    return {"tag vectors": np.eye(5, dtype=np.float32)[:3]}


@pytest.mark.parametrize(("n_kept", "encoded"), [(100, ["zebra"]), (1, ["bank", "zebra"])])
def test_later_texts_are_encoded_in_one_call_with_the_words_that_the_pool_did_not_leave(
    monkeypatch, encoder, statistics, n_kept, encoded
):
    monkeypatch.setattr(module, "N_KEPT", n_kept)
    meanings(encoder, POOL, statistics, None)
    encoder.asked.clear()
    encoder.part_size = 10

    texts = ["Bank, zebra!", "12", "cat"]
    whole, closest, _ = meanings(encoder, texts, statistics, None)
    np.testing.assert_array_equal(whole, [*map(vector, texts)])
    expected = [np.maximum(vector("bank"), vector("zebra"))[:3], [0] * 3, vector("cat")[:3]]
    np.testing.assert_allclose(closest, expected, atol=1e-3)
    assert list(map(sorted, encoder.asked)) == [sorted(texts + encoded)]


def test_each_use_of_a_word_adds_its_cosines_with_its_nearest_common_words(monkeypatch, encoder, statistics):
    for name, value in {"N_COMMON": 3, "N_RELATED": 2, "WORDS_AT_ONCE": 2}.items():
        monkeypatch.setattr(module, name, value)
    texts, common = [*POOL, "zebra zebra cat", "12"], np.stack([*map(vector, ("cat", "dog", "bank"))])
    expected = np.zeros((len(texts), 3))
    for row, text in enumerate(texts[:-1]):
        for cosines in (common @ vector(word) for word in text.split()):
            expected[row] += np.where(cosines > cosines.min(), cosines, 0).clip(min=0)

    of_pool, later = (meanings(encoder, own, statistics, None).related for own in (POOL, texts))
    np.testing.assert_allclose(later[:, :3].toarray(), expected, atol=3e-3)
    np.testing.assert_allclose(of_pool.toarray(), later[:3].toarray(), atol=1e-6)
    assert not later[:, 3:].nnz


def test_after_a_pool_with_no_word_a_text_does_not_depend_on_those_beside_it(encoder, statistics):
    encoder.part_size = 100
    assert not meanings(encoder, ["1", "?"], statistics, None).closest.any()
    found = meanings(encoder, ["cat", *(2 * letter for letter in ascii_lowercase)], statistics, None)
    np.testing.assert_allclose(found.closest[0], vector("cat")[:3], atol=1e-3)
    assert not found.related[:, : module.N_COMMON].nnz


@pytest.mark.parametrize("n_words", [1, 500])
def test_related_words_are_prepared_as_counts_however_few_or_long_the_texts(encoder, statistics, n_words):
    words, generator = list(map("".join, product(ascii_lowercase[:13], repeat=3))), np.random.default_rng(0)
    texts = [" ".join(generator.choice(words, n_words, replace=False)) for _ in range(10)]
    features = Features()
    features.fit(Rows(meanings(encoder, texts, statistics, None).related))
    assert features.kind == "counts"
