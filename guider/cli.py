"""What the commands share: flags made from settings, help, printing, and one-line errors."""

import dataclasses
import io
import json
import logging
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from absl import flags

from guider.data.flag_files import expanded
from guider.errors import UserError
from guider.runs.options import Options, option, value_type
from guider.startup import INTERRUPTED, orderly_interrupts

log = logging.getLogger(__name__)

Values = dict[str, Any]

_DEFINERS: dict[type, Callable[..., Any]] = {
    bool: flags.DEFINE_bool,
    float: flags.DEFINE_float,
    int: flags.DEFINE_integer,
    str: flags.DEFINE_string,
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Output(Options):
    json: bool = option(False, "Print one JSON object.")


def take(values: Values, group: type[Options]) -> Values:
    """Removes the flags of `group` from `values`, and returns them once they have been checked."""
    names = [field.name for field in dataclasses.fields(group)]
    taken = {name: values.pop(name) for name in names if name in values}
    group.create(taken)
    return taken


def refuse(unused: Values, mode: str) -> None:
    if unused:
        raise UserError(f"--{next(iter(unused))} does not go with {mode}.")


def print_scores(scores: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(scores))
        return
    for key, value in scores.items():
        if not isinstance(value, dict | list):
            print(key, f"{value:.4f}" if isinstance(value, float) else value)


def _define(groups: Sequence[type[Options]]) -> flags.FlagValues:
    # Each command has flags of its own: absl's global ones would clash between commands.
    defined = flags.FlagValues()
    for field in {f.name: f for group in groups for f in dataclasses.fields(group)}.values():
        choices = field.metadata["choices"]
        text = field.metadata["help"] + (f" One of: {', '.join(choices)}." if choices else "")
        _DEFINERS[value_type(field)](field.name, field.default, text, flag_values=defined)
    return defined


def _help(usage: str, defined: flags.FlagValues) -> str:
    lines = [usage.strip(), "", "Flags (--flagfile=FILE reads them from a file, one a line):"]
    for name in defined:
        flag = defined[name]
        shown = "" if flag.default in (None, "") else f"={flag.default}"
        lines += [f"  --{name}{shown}", flags.text_wrap(flag.help, 96, indent="      ")]
    return "\n".join(lines)


def _own_part(values: Values, settings: type[Options], arguments: Sequence[str]) -> Values:
    """A flag file may serve several models, so its unused flags are left out, and not refused."""
    typed = {argument.lstrip("-").partition("=")[0] for argument in arguments}
    if "flagfile" not in typed:
        return values
    unused = [name for name in settings.unused_among(values) if not typed & {name, f"no{name}"}]
    if unused:
        log.info("This model leaves out the flag file's --%s.", ", --".join(unused))
    return {name: value for name, value in values.items() if name not in unused}


def run(
    main: Callable[..., None],
    usage: str | None,
    groups: Sequence[type[Options]],
    arguments: Sequence[str] | None = None,
    positional: bool = False,
    shown: Callable[[Values], Sequence[type[Options]]] | None = None,
    trained: Callable[[Values], type[Options]] | None = None,
) -> None:
    """Calls `main` with the flags that were given, and, if `positional`, the other arguments.

    `shown` chooses the groups that --help lists, from the other flags. `trained` chooses the
    settings of a model, which may take just its own part of a flag file.
    """
    arguments = sys.argv[1:] if arguments is None else arguments
    defined = _define(groups)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a pipe's own may not hold every word
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    for package in ("guider", "maskgan"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [logging.StreamHandler()], False
        logger.setLevel(logging.INFO)
    try:
        others = [argument for argument in arguments if argument not in ("--help", "-h")]
        rest = defined(["", *expanded(others)])[1:]
        values = {name: defined[name].value for name in defined if defined[name].present}
        if len(others) < len(arguments):
            print(_help(usage or "", _define(shown(values) if shown else groups)))
        elif rest and not positional:
            raise UserError(f"Unexpected argument {rest[0]!r}. Flags are written --name=value.")
        else:
            if trained:
                values = _own_part(values, trained(values), others)
            with orderly_interrupts():
                main(values, *rest)
        sys.stdout.flush()
    except (UserError, flags.Error) as error:
        sys.exit(f"error: {' '.join(str(error).splitlines())}")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would flush once more on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        sys.stdout = None  # it may be what failed, and Python would flush it again
        sys.exit(f"error: Cannot use {error.filename or 'a file'}: {error.strerror or error}.")
    except Exception as error:
        # TensorFlow's is known by name, since it may not have been imported.
        if not isinstance(error, MemoryError) and type(error).__name__ != "ResourceExhaustedError":
            raise
        sys.exit("error: Out of memory. Try a smaller --batch_size or --vocab_size, or less data.")
