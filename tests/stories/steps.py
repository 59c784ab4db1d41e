"""What a team may do to a project. Each step takes the team, and says in a few words what it did."""

import pandas as pd

from b2m_torch import LabellingProject
from stories.collection import AFTERWARDS, YEAR
from stories.team import GROUP, Team

CHECKED = "checked by audit"


def label_at_random(team: Team) -> str:
    ids = team.some(team.untouched(), team.between(80, 140))
    team.answer_items(ids)
    return f"{len(ids)} items"


def import_answers(team: Team) -> str:
    """Answers that are no random sample. Easy ones make the model too sure of itself."""
    rows = team.truth.loc[team.untouched()]
    kinds = {
        "easy": rows["is_easy"],
        "mail": rows["channel"] == "mail",
        "tagged": team.true_tags(rows.index).any(axis=1),
    }
    kind = team.pick("easy", "mail", *kinds)
    ids = team.some(rows.index[kinds[kind]], team.between(80, 140))
    team.answer_items(ids)
    return f"{len(ids)} {kind} items"


def label_a_batch(team: Team) -> str:
    sheet = team.project.next(team.between(15, 40))
    if team.rng.random() < 0.2:
        team.unfinished.append(sheet)
        return f"{len(sheet)} left out"
    team.answer(sheet)
    return f"{len(sheet)} items"


def hunt(team: Team) -> str:
    """For one tag, or for each, until a good part of its items is found."""
    tags = team.pick([team.pick(*team.tags)], team.tags[:3])
    depth = team.pick(0.2, 0.4, 0.6)
    sizes = {}
    for tag in tags:
        sizes[tag] = max(int(depth * team.true_tags(team.untouched())[tag].sum()), 5)
        team.answer(team.project.next(sizes[tag], tag=tag))
    return str(sizes)


def search(team: Team) -> str:
    phrase = team.pick(*team.collection.cues[team.pick("billing", "delivery", "account")])
    wanted = team.pick({"search": phrase}, {"like": team.pick(*team.present)})
    team.answer(team.project.next(team.between(15, 50), **wanted))
    return str(wanted)


def audit(team: Team) -> str:
    """An audit, or an extension of one, which is not always answered in full."""
    sheet = _draw_audit(team, team.between(120, 220) if not team.audited else team.between(30, 100))
    manner = team.pick(*["in full"] * 7, "in part", "hard ones skipped", "unsure", "unsure", "left out")
    is_done = pd.Series(manner != "left out", index=sheet.index)
    if manner == "in part":
        is_done.iloc[int(0.8 * len(sheet)) :] = False
    if manner == "hard ones skipped":
        is_done &= team.easy(sheet["item_id"]) | (team.rng.random(len(sheet)) < 0.5)
    unsure = _some_errors(team, team.project.predict()) if manner == "unsure" else frozenset()
    team.answer(sheet[is_done], unsure)
    if is_done.all():
        return f"{len(sheet)}, {manner}"
    if team.rng.random() < 0.4:
        team.project.release(sheet.attrs["batch"])
        return f"{len(sheet)}, {manner}, released"
    team.unfinished.append(sheet[~is_done])
    return f"{len(sheet)}, {manner}"


def extend_until_vouched(team: Team) -> str:
    n_rounds = 0
    while n_rounds < 3 and not _is_vouched(team.project.predict(precision=team.precision)):
        team.answer(_draw_audit(team, 40))
        n_rounds += 1
    return f"{n_rounds} times 40"


def top_up(team: Team) -> str:
    """Do as `status` advises, unless that would leave hardly an item to make claims about."""
    scores = team.project.status()["audit"]
    n = scores["scope"]["top_up"] if scores else 0
    if not n or n > 400:
        return f"{n}, not done"
    team.answer(_draw_audit(team, n))
    return f"{n} items"


def finish_sheets(team: Team) -> str:
    n_sheets = len(team.unfinished)
    while team.unfinished:
        sheet = team.unfinished.pop()
        team.answer(sheet[sheet["item_id"].isin(team.present)])
    return f"{n_sheets} sheets"


def add_a_tag(team: Team) -> str:
    team.project.add_tags(["praise"])
    team.tags.append("praise")
    team.answer_items(team.some(team.untouched(), 50))
    return "praise"


def add_a_group(team: Team) -> str:
    team.project.add_tags(GROUP)
    team.tags += GROUP
    team.project.set_group("sender", GROUP)
    team.has_group = True
    team.answer_items(team.some(team.untouched(), 50))
    return ", ".join(GROUP)


def merge(team: Team) -> str:
    parts = ["delivery", "account"]
    team.project.merge_tags(parts, into="service")
    team.meanings["service"] = parts
    team.tags = ["service", *(tag for tag in team.tags if tag not in parts)]
    return "delivery and account"


def set_a_parent(team: Team) -> str:
    team.project.set_parent("refund", "billing")
    team.has_parent = True
    return "refund under billing"


def add_items(team: Team) -> str:
    kind = team.pick("alike", "another kind", "another kind", "copies")
    n = team.pick(10, 80, 150)
    if kind == "copies":
        items = team.collection.copy_easy(5, n)
    else:
        items = team.collection.write(n, team.pick(YEAR, AFTERWARDS), another_kind=kind == "another kind")
    _forget_topped_up(team)
    team.project.add_items(items)
    team.present += items["id"].tolist()
    if team.audited:
        team.late |= set(items["id"])
    return f"{n}, {kind}"


def remove_items(team: Team) -> str:
    present = pd.Index(team.present)
    is_easy = team.easy(present)
    kinds = {"any": present, "easy": present[is_easy], "hard audited": present[~is_easy & present.isin(team.audited)]}
    kind = team.pick(*kinds)
    ids = team.some(kinds[kind], team.between(30, 130))
    if ids:
        team.project.remove_items(ids)
    team.present = present[~present.isin(ids)].tolist()
    team.removed += ids
    return f"{len(ids)} {kind}"


def ask_a_teacher(team: Team) -> str:
    teacher = team.pick(*team.teachers)
    n = team.between(100, 300)
    team.project.ask(teacher, n)
    return f"{teacher.name}, {n}"


def dispute(team: Team) -> str:
    """Bo contradicts Ann on one tag of some items, audited ones among them. A review may then settle it."""
    tag = "service" if "service" in team.tags else "account"
    subjects = team.meanings[tag]
    answered = [item for item in team.present if all((item, own) in team.judged for own in subjects)]
    ids = team.some(answered, team.between(5, 30))
    cells = [f"not {tag}; ?" if has else f"{tag}; ?" for has in team.true_tags(ids)[tag]]
    team.project.teach(pd.DataFrame({"item_id": ids, "labels": cells}), by="Bo")
    team.judged -= {(item, own) for item in ids for own in subjects}
    if team.rng.random() < 0.5:
        return f"{len(ids)}, unsettled"
    team.answer(team.project.review(len(ids) + 5))
    return f"{len(ids)}, settled"


def restore(team: Team) -> str:
    """The file is damaged while a sheet is out, or just after it was taught and along with its latest backup."""
    kind = team.pick("audit", "audit", "batch")
    sheet = _draw_audit(team, team.between(50, 120)) if kind == "audit" else team.project.next(25)
    folder = team.project.folder
    damaged = [folder / "project.sqlite"]
    if team.rng.random() < 0.5:
        judged = set(team.judged)
        earlier = set(folder.glob("backups/*.sqlite"))
        team.answer(sheet)
        damaged += set(folder.glob("backups/*.sqlite")) - earlier
        team.judged = judged
    for path in damaged:
        path.write_bytes(path.read_bytes()[:5000])
    team.project = LabellingProject.restore(folder)
    team.answer(sheet)
    return f"{kind} of {len(sheet)}, {len(damaged)} files damaged"


def check(team: Team) -> str:
    """Yes/no checks for the pool, a cascade or another file, extended until the promise passes."""
    target = team.pick("pool", "pool", "cascade", "other file")
    manner = team.pick(*["in full"] * 4, "hard ones skipped", "unsure")
    options = {"precision": team.precision} | (team.cascade if target == "cascade" else {})
    items = team.other_file if target == "other file" else None
    wrong = set()
    sizes = []
    for _ in range(team.between(1, 4)):
        sheet = team.project.check(team.between(30, 80), items=items, **options)
        sizes.append(len(sheet))
        wrong |= _answer_checks(team, sheet, manner)
        if _is_vouched(team.project.predict(items, **options)):
            break
    if items is None and team.rng.random() < 0.4:
        team.answer_items(sorted(wrong))
        return f"{target}, {sizes}, {manner}, wrong items corrected"
    return f"{target}, {sizes}, {manner}"


def work_off_to_check(team: Team) -> str:
    sheet = team.project.check(team.between(20, 80), precision=team.precision, to_check=True)
    team.answer(sheet)
    return f"{len(sheet)} tags"


def _answer_checks(team: Team, sheet: pd.DataFrame, manner: str) -> set[str]:
    """Answer checks, perhaps dodging those that would be a no. Gives the items that were found wrong."""
    truth = team.true_tags(team.truth.index)
    pairs = list(zip(sheet["item_id"], sheet["tag"], strict=True))
    dodged = [pair for pair in pairs if not truth.at[pair] and team.rng.random() < 0.7]
    if manner == "hard ones skipped":
        sheet = sheet.loc[[pair not in dodged for pair in pairs]]
    filled = team.answer(sheet, frozenset(dodged if manner == "unsure" else ()))
    return set(filled.loc[filled["labels"] == "no", "item_id"])


def _draw_audit(team: Team, n: int) -> pd.DataFrame:
    sheet = team.project.audit(n)
    team.audited += sheet["item_id"].tolist()
    return sheet


def _forget_topped_up(team: Team) -> None:
    """Items that came late are late no longer once the audit has its share of them."""
    scores = team.project.status()["audit"] if team.late else None
    if scores and not scores["scope"]["items_outside"]:
        team.late.clear()


def _some_errors(team: Team, table: pd.DataFrame) -> frozenset[tuple[str, str]]:
    """Most of the pairs of item and tag on which a table from `predict` is wrong, but for a group's tags."""
    is_wrong = (team.given_tags(table) != team.true_tags(table["item_id"])).stack()
    pairs = [pair for pair in is_wrong.index[is_wrong] if pair[1] not in GROUP]
    return frozenset(pair for pair in pairs if team.rng.random() < 0.7)


def _is_vouched(table: pd.DataFrame) -> bool:
    return bool((table["promise"] == CHECKED).any())
