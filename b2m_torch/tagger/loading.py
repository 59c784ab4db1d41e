"""`load`: a saved model or tagger."""

from os import PathLike
from typing import Any

from gpytorch.kernels import Kernel

from b2m_torch.features.item_views import ItemViews
from b2m_torch.io.tensor_files import complete, read_file
from b2m_torch.registry.loading import model_from
from b2m_torch.tagger.count_model import TaggerWithCountModel
from b2m_torch.tagger.steps import Fitted, encoder_for
from b2m_torch.tagger.tagger import Tagger


def load(path: str | PathLike[str], *, kernel: Kernel | None = None) -> Any:
    """The model or the tagger that `save(path)` wrote, on the CPU. The file is never run as code.

    A kernel that the file cannot describe, such as one of your own, is passed in again as `kernel`.
    """
    content = read_file(path, "model", "tagger")
    with complete(path):
        if content["format"] == "b2m_torch.model":
            return model_from(content, kernel)
        views = ItemViews(content["tags"], encoder_for(content["layout"], content["encoder"], "cpu"))
        views.load_state(content["statistics"])
        fitted = Fitted(content["layout"], views, model_from(content["model"], kernel))
        if "count_model" in content:
            return TaggerWithCountModel.beside(fitted, model_from(content["count_model"], kernel))
        return Tagger.of(fitted)
