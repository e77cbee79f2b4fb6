"""The error that a user can put right."""


class UserError(Exception):
    """Bad input or settings. Commands print its one-line message, with no traceback."""


def missing_extra(purpose: str, extra: str) -> UserError:
    import importlib.metadata  # here, since every command loads this module

    # Unless this package is installed, pip would look its name up and might find another.
    installed = any(importlib.metadata.distributions(name="guider"))
    where, name = ("Run", "guider") if installed else ("In the checkout, run", ".")
    return UserError(f'{purpose} needs an extra. {where}: pip install "{name}[{extra}]"')
