"""A callable teacher has a name of its own, and its scores count in whatever form it gives them."""

import functools
import json
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from b2m_torch import InputError, LabellingProject
from b2m_torch.data.scheme import Scheme
from b2m_torch.items.guesses import read_guesses
from b2m_torch.teachers.asking import Asking, name_of
from b2m_torch.teachers.llm import Help
from b2m_torch.teachers.replies import Gap

TAGS = ["billing", "bug", "parcel"]


def llm(texts, tags, model="", **options):
    return [[model]] * len(texts)


def llm_after(first, texts, tags):
    return [None] * len(texts)


def llm_after_key(api_key, engine, texts, tags):
    return [None] * len(texts)


def closure_over(setting):
    n_calls = 0
    last_text = ""
    asked = []

    def teacher(texts, tags):
        nonlocal n_calls, last_text
        n_calls += 1
        last_text = texts[-1]
        asked.extend(texts)
        return [setting] * len(texts)

    return teacher


def with_model(model):
    @functools.wraps(llm)
    def wrapper(texts, tags):
        return llm(texts, tags, model)

    return wrapper


@functools.cache
def decorated(texts, tags):
    return [None] * len(texts)


class Client:
    def __init__(self, engine, api_key=""):
        self.engine = engine
        self.api_key = api_key
        self.n_calls = 0
        self.asked = []

    def __call__(self, texts, tags):
        return self.guess(texts, tags)

    def guess(self, texts, tags):
        self.n_calls += 1
        self.asked += texts
        self.last_text = texts[-1]
        return [None] * len(texts)


@dataclass(slots=True)
class Settings:
    engine: str


class Opaque:
    def __init__(self):
        self._connection = object()

    def __call__(self, texts, tags):
        return [None] * len(texts)

    guess = __call__


class Rules:
    """It keeps its rules to itself, and has a log, a cache and a count that each call changes."""

    def __init__(self, rules):
        self._rules = rules
        self.made_at = time.perf_counter()
        self.log = []
        self._cache = {}
        self.counts = {"calls": 0}

    def __call__(self, texts, tags):
        self.log.append(texts)
        self.counts["calls"] += 1
        for text in texts:
            self._cache[text] = self._guess(text)
        return [self._cache[text] for text in texts]

    def _guess(self, text):
        return [tag for tag, word in self._rules.items() if word in text] if isinstance(self._rules, dict) else None


class Learned:
    """Like an estimator of scikit-learn."""

    def __init__(self, weight):
        self.coef_ = np.array([weight])

    def get_params(self, deep):
        return {}


def network(weight):
    layer = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.constant_(layer.weight, weight)
    return layer


def logging_llm(texts, tags, log, options):
    log.extend(texts)
    return [None] * len(texts)


def over_settings(settings):
    return lambda texts, tags: [settings.engine] * len(texts)


KINDS = {
    "keyword": lambda own: partial(llm, model=own),
    "positional": lambda own: partial(llm_after, own),
    "number": lambda own: partial(llm, temperature=ord(own) / 100),
    "tuple": lambda own: partial(llm, stop=("x", own), log=[]),
    "path": lambda own: partial(llm, folder=Path(own)),
    "partial over a client": lambda own: partial(llm_after, Client(own)),
    "partial over settings": lambda own: partial(llm_after, Settings(own)),
    "partial of a method": lambda own: partial(Client(own).guess),
    "lambda": {"a": lambda texts, tags: [t in {"x", "y", "z"} for t in texts], "b": lambda texts, tags: texts}.get,
    "lambda's constant": {"a": lambda *own: llm(*own, model="a"), "b": lambda *own: llm(*own, model="b")}.get,
    "lambda's default": lambda own: lambda texts, tags, model=own: llm(texts, tags, model),
    "lambda's global": lambda own: eval("lambda texts, tags: [model] * len(texts)", {"model": own}),
    "closure over a string": closure_over,
    "closure over a function": lambda own: closure_over({"a": llm, "b": llm_after}[own]),
    "wrapper": with_model,
    "method": lambda own: Client(own).guess,
    "instance with a string": Client,
    "instance with a function": lambda own: Client({"a": llm, "b": llm_after}[own]),
    "instance with a closure": lambda own: Client(closure_over(own)),
    "instance with a client": lambda own: Client(Client(own)),
    "instance with a dictionary": lambda own: Rules({"bug": own}),
    "instance with a list": lambda own: Rules(["x", [own]]),
    "instance with a set": lambda own: Rules({"x", "y", "z", own}),
    "instance with a number": lambda own: Rules(ord(own) / 100),
    "instance with a private string": Rules,
    "instance with a pattern": lambda own: Rules([re.compile(own)]),
    "instance with a table": lambda own: Rules(pd.DataFrame({own: ["x"]})),
    "instance with an estimator": lambda own: Rules(Learned(ord(own))),
    "instance with a network": lambda own: Rules(network(ord(own))),
    "closure over a dictionary": lambda own: closure_over({"bug": own}),
    "closure over numeric settings": lambda own: over_settings(Settings(ord(own))),
    "partial over a dictionary": lambda own: partial(logging_llm, log=[], options={"model": own}),
}


def all_names():
    return [name_of(make("a")) for make in KINDS.values()]


@pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)
def test_callables_that_differ_are_two_teachers_and_each_stays_one(make):
    teacher = make("a")
    name = name_of(teacher)
    assert name != name_of(make("b"))
    teacher(["some text"], {})
    assert name == name_of(teacher) == name_of(make("a"))


def test_names_are_the_same_in_another_process():
    code = (
        "import json, runpy, sys; print(json.dumps(runpy.run_path(sys.argv[1], run_name=sys.argv[2])['all_names']()))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", code, __file__, __name__], env=environment)
    assert json.loads(printed) == all_names()


def test_names_that_told_teachers_apart_before_stay_as_they_were():
    assert [name_of(teacher) for teacher in (llm, decorated, Opaque())] == ["llm", "decorated", "Opaque"]
    named = partial(llm_after, Opaque())
    named.model = "large"
    assert name_of(named) == "large"
    named.name = "mine"
    assert name_of(named) == "mine"


@pytest.mark.parametrize(
    "teacher", [partial(llm_after, Opaque()), partial(llm, options=object(), api_key="x"), Opaque().guess]
)
def test_a_teacher_with_nothing_to_go_by_must_be_named(teacher):
    with pytest.raises(InputError, match=r"\.name = "):
        name_of(teacher)


@pytest.mark.parametrize(
    "make",
    [
        lambda key: partial(llm, model="a", api_key=key),
        lambda key: partial(llm, token=key),
        lambda key: partial(llm_after_key, key, "a"),
        lambda key: partial(llm_after, f"sk-{key}"),
        lambda key: partial(llm, url=f"https://me:{key}@llm.invalid/v1?key={key}"),
        lambda key: Client("a", key),
        lambda key: Rules({"model": "a", "Authorization": key}),
        lambda key: lambda texts, tags: llm(texts, tags, api_key=key),
        lambda key: eval(f"lambda texts, tags: llm(texts, tags, api_key='sk-{key}')"),
    ],
)
def test_a_key_is_no_part_of_a_name(make):
    assert name_of(make("first")) == name_of(make("second"))
    assert "first" not in name_of(make("first"))


@pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
@pytest.mark.parametrize("make", [lambda tag: partial(llm, model=tag), lambda tag: Rules({tag: "a"})])
def test_the_second_teacher_is_asked_too(tmp_path, make):
    project = LabellingProject.create(tmp_path / "p", ["I was charged twice", "It crashed", "It is late"], labels=TAGS)
    counts = [project.ask(make(tag), 3).guessed for tag in ("billing", "bug", "bug")]
    assert counts == [3, 3, 0]


SCORES = [0.25, 0.75, 0]
PIPELINE = [{"label": "bug", "score": 0.75}, {"label": "billing", "score": 0.25}]
GUESSES = {
    "pipeline": PIPELINE,
    "batch of one": [PIPELINE],
    "array of objects": np.array(PIPELINE),
    "NumPy floats": [{"label": np.str_(own["label"]), "score": np.float32(own["score"])} for own in PIPELINE],
    "tensor scores": [{"label": own["label"], "score": torch.tensor(own["score"])} for own in PIPELINE],
    "zero-shot": {"sequence": 'It\'s "broken" [1] (2)', "labels": ["bug", "billing"], "scores": [0.75, 0.25]},
    "zero-shot array": {"labels": TAGS, "scores": np.array(SCORES, np.float32)},
    "pairs": [("bug", 0.75), ("billing", np.float64(0.25)), ("parcel", 0)],
    "dictionary": dict(zip(TAGS, np.array(SCORES, np.float32), strict=True)),
    "array": np.array(SCORES, np.float32),
    "tensor": torch.tensor(SCORES),
    "tensor with a gradient": torch.tensor(SCORES, requires_grad=True) * 1,
}


def from_a_callable(guess):
    scheme = Scheme(dict.fromkeys(TAGS, ""))
    (reply,) = Asking(lambda texts, tags: [guess], scheme).guesses(["a text"], Help())
    return reply.by_text[0]


@pytest.mark.parametrize("guess", GUESSES.values(), ids=GUESSES)
def test_scores_count_from_a_callable_and_in_a_cell(guess):
    np.testing.assert_allclose(from_a_callable(guess), SCORES)
    cells = [repr(guess), str(guess), json.dumps(guess, default=lambda part: part.tolist())]
    np.testing.assert_allclose(read_guesses(cells, TAGS), [SCORES] * 3)


def test_a_series_and_pairs_that_are_no_list_count():
    for guess in (pd.Series(SCORES, TAGS)[::-1], pd.Series(SCORES), zip(TAGS, SCORES, strict=True)):
        np.testing.assert_allclose(from_a_callable(guess), SCORES)


@pytest.mark.parametrize("guess", [PIPELINE[0], PIPELINE[:1], ("bug", 0.75), [("bug", 0.75)]])
def test_a_single_score_counts(guess):
    np.testing.assert_allclose(from_a_callable(guess), [0, 0.75, 0])
    np.testing.assert_allclose(read_guesses([repr(guess)], TAGS), [[0, 0.75, 0]])


def test_tags_that_are_called_label_and_score_keep_their_meaning():
    np.testing.assert_allclose(read_guesses(['{"label": 0.25, "score": 1}'], ["label", "score"]), [[0.25, 1]])


def test_a_merged_tag_gets_the_highest_score_of_its_parts():
    np.testing.assert_allclose(read_guesses([repr(PIPELINE)], ["bug"], {"billing": 0}), [[0.75]])


@pytest.mark.parametrize("guess", [[{"label": "bug", "score": 3.2}], {"labels": TAGS, "scores": [0.5]}])
def test_scores_that_make_no_sense_are_refused(guess):
    assert from_a_callable(guess) == Gap("unreadable reply")
    with pytest.raises(InputError, match=r"from 0 to 1|as many scores"):
        read_guesses([repr(guess)], TAGS)
