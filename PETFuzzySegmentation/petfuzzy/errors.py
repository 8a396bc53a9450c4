"""The errors that users are meant to read."""


class PetFuzzyError(ValueError):
    """Input that cannot be used. The message is one line that names the cause and, where it can, the cure.

    It never holds a patient's name or ID, because it may end in a log.
    """


class Cancelled(Exception):
    """Raised by a progress listener to stop the work in hand."""


class NoFocus(PetFuzzyError):
    """Nothing at a click stands out from its surroundings."""
