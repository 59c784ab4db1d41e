"""What scikit-learn asks of a tagger. It is imported only when it does the asking, as that takes a second."""

import copy
from typing import Any, Self

from b2m_torch._utils.options import one_of


class Estimator:
    """It is no classifier to scikit-learn, whose splitters would refuse lists of names as a classifier's targets."""

    _options: dict[str, Any]  # the constructor's arguments, as they were given

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        return dict(self._options)

    def set_params(self, **options: Any) -> Self:
        """Start again, unfitted, with these arguments changed."""
        changed = {one_of("option", name, self._options): value for name, value in options.items()}
        if changed:
            self.__dict__ = vars(type(self)(**self._options | changed))
        return self

    def __sklearn_clone__(self) -> Self:
        return type(self)(**copy.deepcopy(self._options))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        targets, inputs = TargetTags(required=True, multi_output=True), InputTags(one_d_array=True, string=True)
        return Tags(estimator_type=None, target_tags=targets, input_tags=inputs)
