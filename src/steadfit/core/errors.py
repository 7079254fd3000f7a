"""The two mistakes a user can make. The command line prints these without a traceback."""


class DataError(ValueError):
    """The data or a file cannot be used. The message names the cause and the place."""


class UsageError(ValueError):
    """A setting is wrong, whatever the data."""
