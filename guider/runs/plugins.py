"""A user's own rewards, networks and methods. Settings and run folders hold only their names."""

import dataclasses
import importlib.util
import os
import pkgutil
import sys
from collections.abc import Mapping
from typing import Any

from guider.data.files import user_path
from guider.data.hub import WEIGHTS, HubModel
from guider.errors import UserError
from guider.runs.rewards import Rewards, WeightedReward

_CLASSES = ("model", "generator", "discriminator")
_ABLATIONS = ("both", "final", "feature")  # of GMGAN's own rewards


def pretrained_generator(name: str) -> HubModel:
    return HubModel(name, "generator", "pretrained")


def load_object(reference: str, flag: str) -> Any:
    """From file.py:name or module:name."""
    source, _, name = reference.strip().rpartition(":")
    if not source or not name.isidentifier():
        raise UserError(f"Unknown --{flag} {reference!r}. Yours is written file.py:name.")
    try:
        if not source.endswith(".py"):
            return pkgutil.resolve_name(f"{source}:{name}")
        path = user_path(source)
        spec = importlib.util.spec_from_file_location(f"guider_plugin_{path.stem}", path)
        assert spec and spec.loader
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        if (beside := str(path.resolve().parent)) not in sys.path:
            sys.path.append(beside)  # so that it can import its neighbours, as a script can
        spec.loader.exec_module(module)
        return getattr(module, name)
    except Exception as error:  # whatever the user's file raises
        raise UserError(
            f"Cannot load --{flag}={reference}: {type(error).__name__}: {error}"
        ) from error


def name_of(thing: object) -> str:
    return getattr(thing, "__name__", None) or type(thing).__name__


def _weighted(item: Any) -> WeightedReward:
    function, weight = item if isinstance(item, tuple) and len(item) == 2 else (item, 1.0)
    if isinstance(function, str):
        factor, star, reference = function.rpartition("*")
        function, weight = load_object(reference, "reward"), factor if star else weight
    if not callable(function):
        raise UserError(f"A reward is a function of a list of strings, not {function!r}.")
    try:
        return WeightedReward(name_of(function), function, float(weight))
    except (TypeError, ValueError) as error:
        raise UserError(f"The weight of a reward must be a number, not {weight!r}.") from error


@dataclasses.dataclass(frozen=True)
class Plugins:
    rewards: Rewards | None = None
    classes: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # by flag

    def given(self, flag: str, name: str) -> Any:
        """The class that a run's setting names."""
        if flag not in self.classes or name_of(self.classes[flag]) != name:
            raise UserError(
                f"This run's {flag} is {name}, which is your own code, and opening a run runs "
                f"none. Give it again: --{flag}=FILE.py:{name}, or {flag}={name} in Python."
            )
        return self.classes[flag]

    def base_model(self, name: str, sha256: str) -> HubModel:
        """The pretrained generator that a run's settings name, or a copy that was given."""
        model = self.classes.get("generator") or pretrained_generator(name)
        if not isinstance(model, HubModel) or (model.name.startswith("./") and not model.folder):
            raise UserError(f"This run's generator is {name}. Give its folder as --generator.")
        if model.sha256 != sha256:
            raise UserError(
                f"This run was trained on other weights than those of {model.name}. Give "
                f"--generator the {name} whose {WEIGHTS} has the SHA-256 {sha256}."
            )
        return model


NO_PLUGINS = Plugins()


def _pretrained(value: object) -> HubModel | None:
    if not isinstance(value, str | os.PathLike):
        return None
    model = pretrained_generator(name := os.fspath(value))
    return model if model.folder or not (":" in name or name.endswith(".py")) else None


def take_plugins(options: Mapping[str, Any]) -> tuple[dict[str, Any], Plugins]:
    """Loads the code among `options`, and puts its names there."""
    options, classes = dict(options), {}
    for flag in _CLASSES:
        value = options.get(flag)
        if flag == "generator" and (base := _pretrained(value)):
            classes[flag], options["generator_sha256"] = base, base.sha256
            options[flag] = f"./{base.public_name}" if base.folder else base.name
        elif isinstance(value, str) and (":" in value or flag != "model"):
            value = load_object(value, flag)
        if callable(value):
            classes[flag], options[flag] = value, name_of(value)
    given = options.pop("reward", None) or []
    if isinstance(given, str):
        given = [item.strip() for item in given.split(",")]
    elif isinstance(given, Mapping):
        given = list(given.items())
    elif callable(given) or not isinstance(given, list | tuple):
        given = [given]
    for item in given:
        if item in _ABLATIONS[1:]:
            options["reward"] = item
    own = [_weighted(item) for item in given if item not in _ABLATIONS]
    if not own:
        return options, Plugins(None, classes)
    return options | {"user_reward": Rewards(own).name}, Plugins(Rewards(own), classes)
