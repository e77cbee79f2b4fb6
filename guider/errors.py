"""The error that a user can put right."""


class UserError(Exception):
    """Bad input or settings. Commands print its one-line message, with no traceback."""
