import pytest

from isoroc.io.sources.redaction import redact_error, redact_uri


@pytest.mark.parametrize(
    ("uri", "expected"),
    [
        ("s3://key:se/cret@bucket/a.csv", "s3://bucket/a.csv"),
        ("az://box/a.csv?sig=secret&x=1", "az://box/a.csv"),
        ("az://box/a.csv?flag&sig=secret", "az://box/a.csv"),
        ("s3://bucket/month-?/k=1/a?.csv", "s3://bucket/month-?/k=1/a?.csv"),
        ("abfss://box@account.example/a", "abfss://box@account.example/a"),
    ],
)
def test_redact_uri_removes_only_credentials_and_query(uri, expected):
    assert redact_uri(uri) == expected


def test_redact_error_masks_secret_that_contains_another():
    error = OSError("Denied for abc with abc-123\nStack trace")
    options = {"key": "abc", "secret": "abc-123", "token": ""}
    assert redact_error(error, options) == "Denied for *** with ***"
