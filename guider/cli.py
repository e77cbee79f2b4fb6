"""What the commands share: flags made from settings, help, printing, and one-line errors."""

import io
import json
import logging
import os
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from absl import flags

from guider.data.flag_files import expanded
from guider.errors import UserError
from guider.results import Output
from guider.runs.documented import describe, flags_of
from guider.runs.options import Options
from guider.startup import INTERRUPTED, orderly_interrupts

log = logging.getLogger(__name__)

Values = dict[str, Any]
Groups = Sequence[type[Options]]

_DEFINERS: dict[type, Callable[..., object]] = {
    bool: flags.DEFINE_bool,
    float: flags.DEFINE_float,
    int: flags.DEFINE_integer,
    str: flags.DEFINE_string,
}


def take(values: Values, *groups: type[Options]) -> Values:
    """Removes the flags of `groups` from `values`, and returns them once they have been checked."""
    taken: Values = {}
    for group in groups:
        own = {name: values.pop(name) for name in group.own(values)}
        group.create({name: own[name] for name in own if group.rules(name).kind != "plugin"})
        taken |= own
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


def print_outputs(outputs: Iterable[Output]) -> None:
    """As JSON Lines."""
    for output in outputs:
        print(json.dumps(output._asdict(), ensure_ascii=False))
    sys.stdout.flush()


def _define(groups: Groups, prints_json: bool) -> flags.FlagValues:
    # Each command has flags of its own: absl's global ones would clash between commands.
    defined = flags.FlagValues()
    where = {
        "flag_values": defined,
        "module_name": "Flags (--flagfile=FILE reads more, one a line)",
    }
    for name, group in flags_of(*groups).items():
        _DEFINERS[group.type_of(name)](name, group.default(name), describe(group, name), **where)
    if prints_json:
        _DEFINERS[bool]("json", False, "Print JSON.", **where)
    return defined


def _given(defined: flags.FlagValues) -> Values:
    return {name: defined[name].value for name in defined if defined[name].present}


def read_flag_file(path: Path, group: type[Options]) -> Values:
    defined = _define([group], prints_json=False)
    defined(["", *expanded([f"--flagfile={path}"])])
    return _given(defined)


def _own_part(
    values: Values, unused: Callable[[Values], Collection[str]], typed: Sequence[str]
) -> Values:
    """A flag file may serve several models, so its unused flags are left out, and not refused."""
    names = {argument.lstrip("-").partition("=")[0] for argument in typed}
    if "flagfile" not in names:
        return values
    left_out = [name for name in unused(values) if not names & {name, f"no{name}"}]
    if left_out:
        log.info("This model leaves out the flag file's --%s.", ", --".join(left_out))
    return {name: value for name, value in values.items() if name not in left_out}


def _out_of_memory() -> tuple[type[BaseException], ...]:
    tensorflow = sys.modules.get("tensorflow")
    return (MemoryError, tensorflow.errors.ResourceExhaustedError) if tensorflow else (MemoryError,)


def run(
    main: Callable[..., None],
    usage: str | None,
    groups: Groups | Callable[[Sequence[str]], Groups],
    arguments: Sequence[str] | None = None,
    *,
    positional: bool = False,
    prints_json: bool = False,
    shown: Callable[[Values], Groups] | None = None,
    unused: Callable[[Values], Collection[str]] | None = None,
) -> None:
    """Calls `main` with the flags that were given, and, if `positional`, the other arguments.

    `groups` may depend on the arguments. From the flags, `shown` chooses the groups that --help
    lists, and `unused` those flags that the model has no use for.
    """
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a pipe's own may not hold every word
    for package in ("guider", "maskgan"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [logging.StreamHandler()], False
        logger.setLevel(logging.INFO)
    try:
        typed = [argument for argument in arguments if argument not in ("--help", "-h")]
        every = list(expanded(typed))
        groups = groups(every) if callable(groups) else groups
        defined = _define(groups, prints_json)
        rest = defined(["", *every])[1:]
        values = _given(defined)
        if len(typed) < len(arguments):
            listed = _define(shown(values) if shown else groups, prints_json)
            print((usage or "").strip(), listed.get_help(include_special_flags=False), sep="\n")
        elif rest and not positional:
            raise UserError(f"Unexpected argument {rest[0]!r}. Flags are written --name=value.")
        else:
            with orderly_interrupts():
                main(_own_part(values, unused, typed) if unused else values, *rest)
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
    except _out_of_memory():
        sys.exit("error: Out of memory. Try a smaller --batch_size or --vocab_size, or less data.")
