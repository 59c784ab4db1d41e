"""The error of a tagger that is used before its fit. It has a module of its own, as scikit-learn is slow to import."""

from sklearn.exceptions import NotFittedError

from b2m_torch.errors import InputError


class NotFitted(InputError, NotFittedError):
    """Both our own error and scikit-learn's, so that either can catch it."""
