"""The errors that users are meant to read."""


class SteplensError(Exception):
    """Bad input or a bad environment. The message is plain words, and says what to do next."""


class StoreError(SteplensError):
    """The database cannot be used."""


class StoreBusy(StoreError):
    """The database is locked or out of reach, which may pass."""
