"""Frozen settings that pydantic checks, and from which the commands make their flags."""

import dataclasses
import difflib
import math
import os
import typing
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import pydantic

from guider.errors import UserError

_LARGEST_INTEGER = 2**53  # that a float holds exactly

# "data" is a path, or in Python the examples themselves. A "list" has commas on the command line.
# A "plugin" is the user's own code. A "derived" setting is no flag.
Kind = Literal["plain", "path", "data", "list", "length", "plugin", "derived"]


@dataclasses.dataclass(frozen=True)
class Rules:
    help: str
    choices: Sequence[str]
    low: float
    high: float
    per_call: bool
    kind: Kind


def option(
    default: Any,
    help: str,
    *,
    choices: Sequence[str] = (),
    low: float = -math.inf,
    high: float = math.inf,
    per_call: bool = False,
    kind: Kind = "plain",
) -> Any:
    """Declares a setting. One that is `per_call` may change when a run is resumed."""
    bounded = low > -math.inf or high < math.inf
    bounds: dict[str, Any] = {"ge": low, "le": min(high, 1.7e308)} if bounded else {}
    if bounded and not isinstance(default, float) and float(low).is_integer():
        bounds = {"ge": int(low), "le": int(min(high, _LARGEST_INTEGER))}
    field = pydantic.Field(default, **bounds)
    field.metadata.append(Rules(help, choices, low, high, per_call, kind))
    return field


def length_option(default: int, help: str, low: int = 1) -> Any:
    """Declares how long a stage is. Raising it trains a run further."""
    return option(default, help, low=low, kind="length")


def path_option(default: str | None, help: str, *, per_call: bool = False) -> Any:
    """Declares a file or a folder, in which a leading ~ is the home folder."""
    return option(default, help, per_call=per_call, kind="path")


def data_option(help: str) -> Any:
    """Declares a file of examples."""
    return option(None, help, per_call=True, kind="data")


def changed(group: type["Options"], name: str, default: Any) -> Any:
    """Declares a setting of `group` again, with another default."""
    return option(default, **vars(group.rules(name)))


def idle_if(condition: object, cause: str, names: str) -> dict[str, str]:
    """An entry of `Options.unused` for each of the space-separated `names`, or none."""
    return dict.fromkeys(names.split(), cause) if condition else {}


def no_effect(name: str, cause: str) -> UserError:
    flag = "reward" if name == "user_reward" else name
    return UserError(f"--{flag} would have no effect {cause}. Leave it out.")


class Options(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except pydantic.ValidationError as error:
            raise UserError(self._complaint(error.errors()[0])) from None
        self.check()

    @classmethod
    def _complaint(cls, error: Mapping[str, Any]) -> str:
        name, value = str(error["loc"][0]), error["input"]
        if error["type"] == "extra_forbidden":
            close = difflib.get_close_matches(name, cls.names(), n=1)
            return f"There is no setting {name}." + (f" Did you mean {close[0]}?" if close else "")
        if error["type"] not in ("greater_than_equal", "less_than_equal"):
            return f"--{name} must be of type {cls.type_of(name).__name__}, not {value!r}."
        rules = cls.rules(name)
        if rules.high == math.inf and error["type"] == "less_than_equal":
            return f"--{name} must be a number, and not so large."
        upper = f" and at most {rules.high}" if rules.high < math.inf else ""
        return f"--{name} must be at least {rules.low}{upper}, not {value}."

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, value: object, info: pydantic.ValidationInfo) -> object:
        """Python's paths and lists, as they would be on the command line."""
        rules = cls.rules(name := info.field_name or "")
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if rules.kind == "list" and isinstance(value, Mapping):
            value = [f"{key}={item}" for key, item in value.items()]
        if rules.kind == "list" and isinstance(value, list | tuple):
            value = ",".join(map(str, value))
        if rules.kind in ("path", "data") and isinstance(value, str):
            value = os.path.expanduser(value)
        if rules.choices and value is not None and value not in rules.choices:
            raise UserError(f"Unknown --{name} {value!r}. Choose from: {', '.join(rules.choices)}.")
        return value

    def check(self) -> None:
        """Refuses settings that do not go together."""

    def unused(self) -> dict[str, str]:
        """The settings that nothing reads, each with its cause, such as "without --sweep"."""
        return {}

    @classmethod
    def create(cls, values: Mapping[str, Any]) -> Self:
        """From what a user gave. A setting that would have no effect is refused."""
        settings = cls(**values)
        for name, cause in settings.unused().items():
            if name in values and getattr(settings, name) != cls.default(name):
                raise no_effect(name, cause)
        return settings

    def replace(self, **changes: Any) -> Self:
        return type(self)(**dict(self) | changes)

    @classmethod
    def names(cls) -> list[str]:
        return list(cls.model_fields)

    @classmethod
    def own(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Those of `values` that are its settings."""
        return {name: value for name, value in values.items() if name in cls.model_fields}

    @classmethod
    def default(cls, name: str) -> Any:
        return cls.model_fields[name].default

    @classmethod
    def rules(cls, name: str) -> Rules:
        declared = (part for part in cls.model_fields[name].metadata if isinstance(part, Rules))
        return next(declared, Rules("", (), -math.inf, math.inf, False, "plain"))

    @classmethod
    def type_of(cls, name: str) -> type:
        """`int` for both `int` and `int | None`."""
        annotation = cls.model_fields[name].annotation
        return next(iter(typing.get_args(annotation)), annotation)  # type: ignore[return-value]

    def lasting(self) -> dict[str, Any]:
        """The settings that define a run, and that resuming may not change."""
        return {name: value for name, value in self if not self.rules(name).per_call}

    def lengths(self) -> dict[str, int]:
        return {name: value for name, value in self if self.rules(name).kind == "length"}
