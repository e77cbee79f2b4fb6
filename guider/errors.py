"""The error that a user can put right."""


class UserError(Exception):
    """Bad input or settings. Commands print its one-line message, with no traceback."""


def missing_extra(purpose: str, extra: str) -> UserError:
    return UserError(f'{purpose} needs an extra. In the checkout, run: pip install ".[{extra}]"')
