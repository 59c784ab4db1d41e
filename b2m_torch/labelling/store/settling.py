"""How a new answer stands to those that its item has, whether it comes from a sheet or from the page.

settles   it was given with the other answers in sight, so it replaces them all
unaware   a settlement stands that its person did not see. It is kept for the agreement, and changes nothing.
repeat    its person has said the same already, so it is not stored again
"""

from collections.abc import Collection

import numpy as np

from b2m_torch.errors import InputError
from b2m_torch.io.tag_cells import IGNORED, Answer
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.queries import AS_BEFORE, StoredAnswer
from b2m_torch.labelling.store.tag_set import TagSet


class Turn:
    """One person's turn to answer an item in full.

    The answer settles an answered item if it comes from a review, or from the person who settled the item before.
    With `override`, it may replace anybody's settlement. `before` has the verdicts that it would change, or ''.
    """

    def __init__(self, answers: Answers, item: int, person: str, *, is_review: bool, override: bool = False) -> None:
        self.item = item
        self.person = person
        self._answers = answers
        self._standing = answers.standing.get(item, {})
        self._settlement = answers.settlement(item)
        may_settle_again = self._settlement is not None and (override or self._settlement.person == person)
        self.settles = bool(self._standing) and (is_review or may_settle_again)
        self.is_unaware = self._settlement is not None and not self.settles
        self.before = answers.as_seen_by(item, person, settles=self.settles)

    def answer(self, verdicts: str) -> StoredAnswer:
        """What to store if the person gives these verdicts."""
        return StoredAnswer(self.item, verdicts, self.person, self.settles, is_unaware=self.is_unaware)

    def must_have_seen(self) -> list[StoredAnswer]:
        """The standing answers that the new one would replace, and any settlement."""
        standing = self._standing.values()
        if self.settles:
            return list(standing)
        return [answer for answer in standing if answer.settles or answer.person in ("", self.person)]

    def is_same_as_before(self, verdicts: str) -> bool:
        """Whether these verdicts say of each of today's tags what `before` does."""
        new, old = self._answers.tags.labels([verdicts, self.before])
        return bool(self.before) and np.array_equal(new, old, equal_nan=True)

    def fits_before(self, verdicts: str) -> bool:
        """Like `is_same_as_before`, but a tag that `before` leaves unknown may also be refused."""
        new, old = self._answers.tags.labels([verdicts, self.before])
        is_still_not_given = np.isnan(old) & (new != 1)
        return bool(self.before) and bool(((new == old) | is_still_not_given).all())

    def agrees_with_settlement(self, verdicts: str) -> bool:
        if self._settlement is None:
            return False
        new, settled = self._answers.labels([self.answer(verdicts), self._settlement])
        return np.array_equal(new, settled, equal_nan=True)

    def is_repeat(self, verdicts: str) -> bool:
        """Whether the person has answered already, and these verdicts would change nothing of today's tags."""
        has_whole_answer = any(not answer.is_partial for answer in self._standing.values())
        return self._could_repeat() and has_whole_answer and self.is_same_as_before(verdicts)

    def is_exact_repeat(self, verdicts: str) -> bool:
        """Whether the person's own whole answer has these very verdicts, for every stored tag."""
        if not self._could_repeat():
            return False
        own = self._standing[self.person]
        return not own.is_partial and own.verdicts == verdicts

    def _could_repeat(self) -> bool:
        """A person's first answer is no repeat, and nor is one that settles what was open."""
        if self.person not in self._standing:
            return False
        is_settled_already = self._settlement is not None and len(self._standing) == 1
        return is_settled_already or not self.settles


def one_tag_answer(answers: Answers, item: int, person: str, change: Answer, shown: Collection[int]) -> StoredAnswer:
    """What to store when a person who sees what stands gives or refuses one tag. `shown` has stored positions.

    It settles an item that was settled before. It also settles one on which it contradicts another person, unless
    that would bury a dispute about another tag.
    """
    tags = answers.tags
    standing = answers.as_seen_by(item, "", settles=True)
    change = _leaving_a_choice(tags, change, standing)
    changed = tags.verdicts(change, standing, shown)
    (new,) = tags.scheme.implied(tags.labels([changed]))
    others = [answer for name, answer in answers.standing.get(item, {}).items() if name not in ("", person)]
    contradicts = bool((answers.labels(others) == 1 - new).any())
    buries_dispute = bool((answers.disputed_tags(item) & np.isnan(new)).any())
    settles = answers.settlement(item) is not None or (contradicts and not buries_dispute)
    before = answers.as_seen_by(item, person, settles=settles)
    verdicts = _own_part(tags, change, before, shown)
    return StoredAnswer(item, verdicts, person, settles, is_partial=True)


def _own_part(tags: TagSet, change: Answer, before: str, shown: Collection[int]) -> str:
    """The verdicts on the tag, on those that this rules out, and on any other that it changes."""
    y = change.labels(len(tags.names))[None]
    (is_decided,) = (y == 1) | tags.scheme.with_descendants((y == 0) | tags.scheme.rivals(y == 1))
    verdicts = []
    for position, mark in enumerate(tags.verdicts(change, before, shown)):
        tag = tags.today[position]
        is_spoken = tag != IGNORED and position in shown and is_decided[tag]
        is_changed = position < len(before) and mark != before[position]
        verdicts.append(mark if is_spoken or is_changed else AS_BEFORE)
    return "".join(verdicts)


def _leaving_a_choice(tags: TagSet, change: Answer, standing: str) -> Answer:
    """A refusal that takes a group's tag away makes the group's others unknown, as only that choice ruled them out.

    With every tag refused the group would count as unanswered, and the model could give the refused one again.
    """
    if not change.absent:
        return change
    scheme = tags.scheme
    (old,) = scheme.implied(tags.labels([standing]))
    (is_refused,) = scheme.with_descendants(change.labels(len(old))[None] == 0)
    is_reopened = np.zeros(len(old), bool)
    for members in scheme.members:
        if (is_refused & (old == 1))[members].any():
            is_reopened[members] = ~is_refused[members] & (old[members] == 0)

    (was_ruled_out,) = scheme.with_descendants(old[None] == 0)
    (is_ruled_out,) = scheme.with_descendants((is_refused | ((old == 0) & ~is_reopened))[None])
    for name, members in zip(scheme.groups, scheme.members, strict=True):
        if is_ruled_out[members].all() and not was_ruled_out[members].all():
            raise InputError(f"It would be left with no tag of {name!r}. Give it the right one instead.")
    return change._replace(unsure=np.flatnonzero(is_reopened).tolist())
