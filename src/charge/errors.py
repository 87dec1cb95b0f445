"""The one exception for mistakes that a user can put right."""


class ChargeError(Exception):
    """Bad input or a missing requirement. The message names the file, the cause and the remedy."""


class OtherSettingsError(ChargeError):
    """The folder holds work that was made from other settings or data."""


class NoDepthError(ChargeError):
    """The views are too few or too poor to triangulate anything."""
