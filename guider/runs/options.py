"""Frozen settings whose fields check themselves, and from which the commands make their flags."""

import dataclasses
import difflib
import math
import numbers
import os
import typing
from collections.abc import Mapping, Sequence
from typing import Any, Self

from guider.errors import UserError

_LARGEST_INTEGER = 2**53  # that a float holds exactly


def option(
    default: Any,
    help: str,
    *,
    choices: Sequence[str] = (),
    low: float = -math.inf,
    high: float = math.inf,
    per_call: bool = False,
    is_path: bool = False,
    is_length: bool = False,
) -> Any:
    """Declares a setting. One that is `per_call` may change when a run is resumed."""
    rules = {"choices": choices, "low": low, "high": high}
    kind = {"per_call": per_call, "is_path": is_path, "is_length": is_length}
    return dataclasses.field(default=default, metadata={"help": help, **rules, **kind})


def length_option(default: int, help: str, low: int = 1) -> Any:
    """Declares how long a stage is. Raising it trains a run further."""
    return option(default, help, low=low, is_length=True)


def path_option(default: str | None, help: str, *, per_call: bool = False) -> Any:
    """Declares a file or a folder, in which a leading ~ is the home folder."""
    return option(default, help, per_call=per_call, is_path=True)


def changed(group: type["Options"], name: str, default: Any) -> Any:
    """Declares a setting of `group` again, with another default."""
    return dataclasses.field(default=default, metadata=group.__dataclass_fields__[name].metadata)


def idle_if(condition: object, cause: str, names: str) -> dict[str, str]:
    """An entry of `Options.unused` for each of the space-separated `names`, or none."""
    return dict.fromkeys(names.split(), cause) if condition else {}


def value_type(field: dataclasses.Field[Any]) -> type:
    """`int` for both `int` and `int | None`."""
    return next(iter(typing.get_args(field.type)), field.type)  # type: ignore[return-value]


def _checked(field: dataclasses.Field[Any], value: Any) -> Any:
    kind, rules = value_type(field), field.metadata
    if value is None and field.default is None:
        return None
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    accepted = {int: numbers.Integral, float: numbers.Real}.get(kind, kind)
    if not isinstance(value, accepted):
        raise UserError(f"--{field.name} must be of type {kind.__name__}, not {value!r}.")
    if isinstance(value, int) and abs(value) > _LARGEST_INTEGER:
        raise UserError(f"--{field.name} is too large.")
    value = os.path.expanduser(str(value)) if rules["is_path"] else kind(value)
    if rules["choices"] and value not in rules["choices"]:
        choices = ", ".join(rules["choices"])
        raise UserError(f"Unknown --{field.name} {value!r}. Choose from: {choices}.")
    if kind in (int, float) and not (
        rules["low"] <= value <= rules["high"] and abs(value) != math.inf
    ):
        upper = f" and at most {rules['high']}" if rules["high"] < math.inf else ""
        raise UserError(f"--{field.name} must be at least {rules['low']}{upper}, not {value}.")
    return value


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, _checked(field, getattr(self, field.name)))

    @classmethod
    def create(cls, values: Mapping[str, Any]) -> Self:
        names = [field.name for field in dataclasses.fields(cls)]
        for name in values:
            if name not in names:
                close = difflib.get_close_matches(name, names, n=1)
                hint = f" Did you mean {close[0]}?" if close else ""
                raise UserError(f"There is no setting {name}.{hint}")
        settings = cls(**values)
        for name, cause in settings.unused().items():
            if name in values and getattr(settings, name) != cls.default(name):
                raise UserError(f"--{name} would have no effect {cause}. Leave it out.")
        return settings

    @classmethod
    def default(cls, name: str) -> Any:
        return cls.__dataclass_fields__[name].default

    @classmethod
    def unused_among(cls, values: Mapping[str, Any]) -> dict[str, str]:
        """Those of `values` that the others leave without effect."""
        own = {name: value for name, value in values.items() if name in cls.__dataclass_fields__}
        return {name: cause for name, cause in cls(**own).unused().items() if name in values}

    @classmethod
    def in_effect(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """For values that several models share."""
        unused = cls.unused_among(values)
        return {name: value for name, value in values.items() if name not in unused}

    def unused(self) -> dict[str, str]:
        """The settings that nothing reads, each with its cause, such as "with --model=mle"."""
        return {}

    def lasting(self) -> dict[str, Any]:
        """The settings that define a run, and that resuming may not change."""
        fields = dataclasses.fields(self)
        return {f.name: getattr(self, f.name) for f in fields if not f.metadata["per_call"]}

    def lengths(self) -> dict[str, int]:
        fields = dataclasses.fields(self)
        return {f.name: getattr(self, f.name) for f in fields if f.metadata["is_length"]}
