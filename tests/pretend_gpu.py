"""A stand-in for a GPU. Tensors stay on the CPU, carry a mark, and obey CUDA's rules about mixing with others.

torch's meta device has such rules too, but no values, and a round needs values to run at all.
"""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._device import _device_constructors
from torch.utils._pytree import tree_leaves, tree_map

CUDA = torch.device("cuda", 0)
# These need a value on the host, so a real GPU would have to finish its queue first.
WAITS = {"item", "tolist", "cpu", "__bool__", "__int__", "__float__", "__index__", "nonzero", "unique", "bincount"}
WAITS |= {"linalg_eigh", "linalg_cholesky", "linalg_svd", "coalesce"}
DEVICES = ("cpu", "cuda")
CROSS_DEVICES = {"copy_", "_has_compatible_shallow_copy_type"}


def is_marked(value):
    return getattr(value, "_on_pretend_gpu", False)


def _marked(value):
    if isinstance(value, Tensor):
        value._on_pretend_gpu = True
    return value


def _names_cuda(value):
    return isinstance(value, str | torch.device) and str(value).startswith("cuda")


def _keeping_mark(make, source):
    def marking(*args, **kwargs):
        made = make(*args, **kwargs)
        return _marked(made) if any(map(is_marked, (*args[source], *kwargs.values()))) else made

    return marking


class HostGenerator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self._device = CUDA if _names_cuda(device) else torch.device("cpu")

    @property
    def device(self):
        return self._device


def patch_torch(monkeypatch):
    """Covers the calls that a TorchFunctionMode does not see."""
    parameter = torch.nn.Parameter
    torch.get_device_module("cuda")  # it is cached, and would else keep the stand-in's answer for later tests
    monkeypatch.setattr(torch.cuda, "_lazy_init", lambda: None)
    monkeypatch.setattr(torch, "Generator", HostGenerator)
    monkeypatch.setattr(parameter, "__new__", _keeping_mark(parameter.__new__, slice(1, 2)))
    monkeypatch.setattr(parameter, "__deepcopy__", _keeping_mark(parameter.__deepcopy__, slice(1)))


class PretendGPU(TorchFunctionMode):
    def __init__(self, *, is_default=False):
        """With `is_default`, factories make their tensors on it, as after `torch.set_default_device("cuda")`."""
        super().__init__()
        self.is_default = is_default
        self.waits = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        if name == "_parse_to":  # how a module reads the arguments of `to`
            device, *others = function(*args, **kwargs)
            return CUDA if any(map(is_marked, args)) else device, *others
        if name == "__deepcopy__":  # which copies the mark
            return function(*args)
        if name == "__get__" and function.__self__.__name__ == "device":
            return CUDA if is_marked(args[0]) else function(*args)
        if name == "__set__" and function.__self__.__name__ == "data":  # how a module moves a parameter
            args[0]._on_pretend_gpu = is_marked(args[1])
            return function(*args)

        if self.is_default and function in _device_constructors() and kwargs.get("device") is None:
            kwargs = {**kwargs, "device": CUDA}

        leaves = tree_leaves((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        places = [leaf for leaf in leaves if isinstance(leaf, str | torch.device) and str(leaf).startswith(DEVICES)]
        on_gpu = any(map(is_marked, tensors))
        self.waits += on_gpu and name in WAITS
        if places:
            on_gpu = _names_cuda(places[0])
        elif name in ("to", "cpu", "new_tensor"):
            on_gpu = name != "cpu" and is_marked(tensors[0 if name == "new_tensor" else -1])
        elif on_gpu and name not in CROSS_DEVICES:
            self._check_rules(name, args, tensors)
        generator = kwargs.get("generator")
        if generator is not None and _names_cuda(generator.device) != on_gpu:
            raise RuntimeError(f"{name} got a generator of another device.")

        args, kwargs = tree_map(lambda leaf: "cpu" if _names_cuda(leaf) else leaf, (args, kwargs))
        result = function(*args, **kwargs)
        if name in ("to", "cpu", "as_tensor") and result is args[0] and on_gpu != is_marked(result):
            result = result.clone()
        return result if name in CROSS_DEVICES or not on_gpu else tree_map(_marked, result)

    def _check_rules(self, name, args, tensors):
        if name in ("numpy", "__array__"):
            raise TypeError("A tensor on the GPU cannot become a NumPy array.")
        if name in ("__getitem__", "__setitem__") and is_marked(args[0]):
            return  # positions and assigned values may come from the host
        if any(not is_marked(tensor) and tensor.ndim > 0 for tensor in tensors):
            raise RuntimeError(f"{name} got tensors on the GPU and on the CPU.")
