"""The global random generators, which users' models draw from."""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import torch

_TURN = threading.RLock()  # a worker with several threads has only one set of generators


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Python's, NumPy's and PyTorch's. Afterwards they are as they were."""
    with _TURN, torch.random.fork_rng(range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []):
        python, numpy = random.getstate(), np.random.get_state()
        random.seed(seed)
        np.random.seed(seed % 2**32)
        torch.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)


def keep_off_the_global_generator(*packages: str) -> None:
    """Their threads draw from `random` at any moment, which would shift a run's draws. They get one of their own."""
    generator = random.Random()
    own = SimpleNamespace(**{name: getattr(generator, name, getattr(random, name)) for name in random.__all__})
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in packages and vars(module).get("random") is random:
            vars(module)["random"] = own
