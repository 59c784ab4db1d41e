"""What a project holds for its users, as plain values that can be compared."""

from b2m_torch.labelling.store import themes
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.checks import Checks
from b2m_torch.labelling.store.queries import POSTPONED, REMOVED
from b2m_torch.labelling.store.tag_set import to_verdicts
from b2m_torch.labelling.store.teachers import StoredGuesses


def content(store):
    """It leaves out the records of who was shown what, which no undo takes back."""
    answers = Answers(store)
    scheme = answers.tags.scheme
    states = store.states()
    settings = store.settings()
    guesses = StoredGuesses(store)
    return {
        "tags": list(scheme.descriptions.items()),
        "groups": scheme.groups,
        "parents": scheme.parents,
        "items": [name for item, name in enumerate(store.ids()) if states.get(item) != REMOVED],
        "postponed": sorted(item for item, state in states.items() if state == POSTPONED),
        "answers": {
            item: dict(zip(people, to_verdicts(answers.labels(list(people.values()))), strict=True))
            for item, people in answers.standing.items()
        },
        "audit": sorted(answers.items[answers.is_audit].tolist()),
        "checks": Checks(store).verdicts,
        "themes": [theme.number for theme in themes.open_ones(store)],
        "settings": (settings.get("precision"), settings["overlap"]),
        "guesses": (guesses.items.tolist(), sorted(guesses.examples)),
    }
