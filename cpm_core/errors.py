"""The error that is the user's to mend. The command line prints it with no traceback."""


class InputError(ValueError):
    """A mistake in what was passed in. The message names the cause and the cure."""
