"""Flag files. absl would read them in the locale's encoding, and keep stray spaces in values."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from guider.data.files import read_lines, user_path
from guider.errors import UserError

_COMMENT = re.compile(r"^(#|//).*|\s+\\$")
# A flag runs up to the next one or a comment, unless that is inside a quoted value.
_ONE_FLAG = re.compile(r"""((?:(?<=[=\s])(?:"[^"]*"|'[^']*')|.)+?)(?:\s+#.*|\s+(?=--\w)|$)""")
_FLAG = re.compile(r"""(--?\w+)(?:(?:\s*=\s*|\s+)(["']?)(.*)\2)?""")


def _flags_in(path: Path) -> Iterator[str]:
    for number, line in enumerate(read_lines(path), 1):
        for text in _ONE_FLAG.findall(_COMMENT.sub("", line.strip())):
            if not (flag := _FLAG.fullmatch(text)):
                raise UserError(f"Line {number} of {path} is not --name=value, or a # comment.")
            yield flag[1] if flag[3] is None else f"{flag[1]}={flag[3]}"


def expanded(arguments: Iterable[str], within: tuple[Path, ...] = ()) -> Iterator[str]:
    """With each --flagfile replaced by the flags that it holds."""
    for argument in (rest := iter(arguments)):
        name, equals, value = argument.partition("=")
        if argument == "--":
            yield from (argument, *rest)
        elif name not in ("--flagfile", "-flagfile"):
            yield argument
        elif not (value := value if equals else next(rest, "")):
            raise UserError("--flagfile needs a file.")
        elif (path := user_path(value)).resolve() in within:
            raise UserError(f"{path} includes itself.")
        else:
            yield from expanded(_flags_in(path), (*within, path.resolve()))
