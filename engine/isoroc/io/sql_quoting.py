"""Quoting of names and strings in standard SQL."""


def quote_identifier(name: str) -> str:
    """Return `name` as a delimited identifier."""
    return '"' + name.replace('"', '""') + '"'


def quote_string(text: str) -> str:
    """Return `text` as a string literal."""
    return "'" + text.replace("'", "''") + "'"
