"""What scikit-learn asks of a tagger. It is imported only when it does the asking, as that takes a second."""

import copy
from typing import Any, Self

from b2m_torch._utils.options import one_of
from b2m_torch.errors import InputError


class Estimator:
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
        """Scorers take probabilities only from a classifier. But splitters refuse a classifier's lists of names, and
        two `classes_` would be taken for the sides of one label. So it is one once a wider matrix has taught it.
        """
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        is_classifier = self._n_matrix_columns > 2
        return Tags(
            estimator_type="classifier" if is_classifier else None,
            classifier_tags=ClassifierTags(multi_label=True) if is_classifier else None,
            target_tags=TargetTags(required=True, multi_output=True),
            input_tags=InputTags(one_d_array=True, string=True),
        )

    @property
    def _n_matrix_columns(self) -> int:
        """Of the matrix that it was fitted to, or 0."""
        raise NotImplementedError


def not_fitted(message: str) -> InputError:
    """An error that is scikit-learn's `NotFittedError` too."""
    from b2m_torch.tagger.not_fitted import NotFitted

    return NotFitted(message)
