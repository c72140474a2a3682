"""Removal of credentials from the URIs and error messages that are displayed."""

import re
from collections.abc import Mapping

# This matches `user:password@` and a query string. Any other "?" is a glob wildcard.
_URI_CREDENTIALS = re.compile(r"(?<=://)[^/]*:.*@|\?[\w&-]+=.*", re.DOTALL)


def redact_uri(uri: str) -> str:
    """Return `uri` without its user name, password and query string."""
    return _URI_CREDENTIALS.sub("", uri)


def redact_error(error: BaseException, storage_options: Mapping[str, object]) -> str:
    """Return the first line of `error`, with every value of `storage_options` masked."""
    message = str(error)
    secrets = filter(None, map(str, storage_options.values()))
    # The longest comes first, because one secret may contain another.
    for secret in sorted(secrets, key=len, reverse=True):
        message = message.replace(secret, "***")
    return message.strip().partition("\n")[0]
