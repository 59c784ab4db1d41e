"""`compare`: what a new tagger would change."""

from os import PathLike
from pathlib import Path
from typing import Any

from b2m_torch._utils.options import usable_device
from b2m_torch.errors import InputError
from b2m_torch.labelling.project import LabellingProject
from b2m_torch.tagger.comparing import comparison
from b2m_torch.tagger.files import read_tagger
from b2m_torch.tagger.fitted import FittedTagger
from b2m_torch.tagger.tables import NewItems
from b2m_torch.tagger.tagger import Tagger, fitted_of

Side = Tagger | LabellingProject | str | PathLike[str]


def compare(old: Side, new: Side, items: Any, *, device: str = "cpu", **reading: Any) -> dict[str, Any]:
    """What changes on these items if `new` takes the place of `old`. `reading` is as for a project's `predict`.

    Each side is a tagger, a project, or the path of either, which is then opened on `device`.

    Gives the number of `items`, the `changes` as a table, how often each tag is `gained` and `lost`, and the tags that
    were `added` and `removed`. With true tags, `scores` has the difference in F1 and a verdict. Items that either has
    learned from are not scored.
    """
    return comparison(_fitted(old, device), _fitted(new, device), NewItems(items, **reading))


def _fitted(side: Side, device: str) -> FittedTagger:
    if isinstance(side, str | PathLike):
        if not Path(side).is_dir():
            return read_tagger(side).to(usable_device(device))
        side = LabellingProject(side, device=device)
    if isinstance(side, LabellingProject):
        side = side.tagger()
    if not isinstance(side, Tagger):
        raise InputError(f"Each side must be a tagger, a project or the path of one, not a {type(side).__name__}.")
    return fitted_of(side)
