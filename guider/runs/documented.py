"""Shows the keywords behind `**options` in `help()` and in a notebook's completions."""

import inspect
import textwrap
from collections.abc import Callable

from guider.runs.options import Options


def flags_of(*groups: type[Options]) -> dict[str, type[Options]]:
    """Each flag's name, and the first of `groups` that has it."""
    found: dict[str, type[Options]] = {}
    for group in groups:
        for name in group.names():
            if group.rules(name).kind != "derived":
                found.setdefault(name, group)
    return found


def describe(group: type[Options], name: str) -> str:
    rules = group.rules(name)
    return rules.help + (f" One of: {', '.join(rules.choices)}." if rules.choices else "")


def with_keywords[Function: Callable](*groups: type[Options]) -> Callable[[Function], Function]:
    def document(function: Function) -> Function:
        signature, lines = inspect.signature(function), []
        *own, _ = signature.parameters.values()
        for name, group in flags_of(*groups).items():
            if name not in signature.parameters:
                default = group.default(name)
                own.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default))
            text = f"{name} ({group.type_of(name).__name__}): {describe(group, name)}"
            lines.append(textwrap.fill(text, 92, initial_indent=" " * 4, subsequent_indent=" " * 8))
        function.__signature__ = signature.replace(parameters=own)  # type: ignore[attr-defined]
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Keywords:", *lines])
        return function

    return document
