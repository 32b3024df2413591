"""The one error that users see."""


class TfkdError(Exception):
    """A fault that the user can mend. Its message names the cause and the cure, in one or two lines."""
