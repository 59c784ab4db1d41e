"""The kinds of option that users pass. Annotate an argument with one, and `@checked` makes it a plain, valid value."""

import inspect
from collections.abc import Callable, Collection
from functools import cache, wraps
from typing import TYPE_CHECKING, Annotated, Any, ParamSpec, TypeVar, get_args, get_origin

from pydantic import BeforeValidator, Field, PlainValidator, TypeAdapter, ValidationError

from b2m_torch.errors import InputError, unknown_name

if TYPE_CHECKING:
    import torch

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_FROM_NUMPY = BeforeValidator(lambda value: value.item() if getattr(value, "shape", None) == () else value)
_ZERO_OR_ONE = BeforeValidator(lambda value: bool(value) if isinstance(value, int) and value in (0, 1) else value)

Integer = Annotated[int, Field(strict=True), _FROM_NUMPY]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False), _FROM_NUMPY]
Flag = Annotated[bool, Field(strict=True), _ZERO_OR_ONE, _FROM_NUMPY]
Count = Annotated[Integer, Field(ge=1)]
Seed = Annotated[Integer, Field(ge=0, lt=2**32)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Probability = Annotated[Number, Field(ge=0, le=1)]


def one_of(name: str, value: object, known: Collection[str]) -> str:
    if not isinstance(value, str) or value not in known:
        raise unknown_name(name, value, known)
    return str(value)


def among(name: str, known: Collection[str]) -> PlainValidator:
    """`one_of` for an annotation: `Annotated[str, among("solver", SOLVERS)]`."""
    return PlainValidator(lambda value: one_of(name, value, known))


def check(name: str, value: object, kind: Any) -> Any:
    """The value as that kind of option, or an InputError that names it."""
    try:
        return _adapter(kind).validate_python(value)
    except ValidationError as failure:
        problem = failure.errors()[0]
    if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
        raise cause
    rule = problem["msg"].removeprefix("Input should ").replace("valid integer", "whole number").replace("valid ", "")
    raise InputError(f"{name} must {rule.replace('a boolean', 'true or false')}, not {value!r}.")


def checked(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Check the arguments that are annotated as options."""
    signature = inspect.signature(function)
    kinds = {name: entry.annotation for name, entry in signature.parameters.items() if is_option(entry.annotation)}

    @wraps(function)
    def with_checks(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        given = signature.bind(*arguments, **options)
        for name, value in given.arguments.items():
            given.arguments[name] = check(name, value, kinds[name]) if name in kinds else value
        return function(*given.args, **given.kwargs)

    return with_checks


def is_option(annotation: Any) -> bool:
    return get_origin(annotation) is Annotated or any(map(is_option, get_args(annotation)))


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def usable_device(value: "str | torch.device") -> "torch.device":
    """The device with its index, as tensors report it."""
    import torch

    try:
        probe = torch.zeros(1, dtype=torch.float64, device=value)
        probe.cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        cause = str(error).splitlines()[0].split(". ")[0].rstrip(".")
        raise InputError(f"The device {str(value)!r} cannot be used: {cause}. Use cpu, or cuda with a GPU.") from error
    return probe.device
