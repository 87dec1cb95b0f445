"""The one exception for mistakes that a user can put right."""


class ChargeError(Exception):
    """Bad input or a missing requirement. The message names the file, the cause and the remedy."""
