import gzip
import traceback
from unittest import mock

import boto3
import pytest
from moto.server import ThreadedMotoServer

from isoroc import InputError
from source_support import TUNING_FRAME, assert_matches_tuning, capture_bytes, evaluate_source
from support import TUNING, run_cli

SECRET = "very-secret-key"


def populate_bucket(client):
    client.create_bucket(Bucket="scores")
    for label in (0, 1):
        body = capture_bytes(TUNING_FRAME.filter(label=label).drop("label").write_parquet)
        client.put_object(Bucket="scores", Key=f"t/label={label}/0.parquet", Body=body)
    for key in ("t/_SUCCESS", "hudi/.hoodie/a", "hudi/k=1/0.csv"):
        client.put_object(Bucket="scores", Key=key, Body=b"")
    client.put_object(Bucket="scores", Key="all.csv.gz", Body=gzip.compress(TUNING.read_bytes()))


@pytest.fixture(scope="module")
def s3_options():
    """The options for a mock S3 server on loopback. Explicit keys prevent a credential lookup."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    host, port = server.get_host_and_port()
    options = {
        "endpoint_url": f"http://{host}:{port}",
        "aws_access_key_id": "test-key-id",
        "aws_secret_access_key": SECRET,
    }
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        populate_bucket(boto3.client("s3", region_name="us-east-1", **options))
        yield options | {"region": "us-east-1"}
    server.stop()


@pytest.mark.parametrize(
    "path", ["t", "t/", "t/*/*.parquet", "t/**/*.parquet", "t/label=?/?.parquet", "all.csv.gz"]
)
def test_list_remote_files_expands_prefixes_and_patterns(s3_options, path):
    assert_matches_tuning(f"s3://scores/{path}", storage_options=s3_options, where="score < 99")


def test_remote_file_inside_table_is_rejected(s3_options):
    with pytest.raises(InputError, match="Hudi"):
        evaluate_source("s3://scores/hudi/k=1/", storage_options=s3_options)


@pytest.mark.parametrize(
    ("uri", "storage_options", "class_name", "expected_kwargs"),
    [
        (
            "s3://b/t",
            {"anonymous": "false"},
            "S3FileSystem",
            {"anonymous": False, "region": "region-of-b"},
        ),
        (
            "s3://b/t",
            {"AWS_REGION": "eu-west-1", "request_timeout": "5"},
            "S3FileSystem",
            {"region": "eu-west-1", "request_timeout": 5},
        ),
        ("abfss://b@me.dfs.core.windows.net/t", {}, "AzureFileSystem", {"account_name": "me"}),
    ],
)
def test_list_remote_files_translates_options(uri, storage_options, class_name, expected_kwargs):
    with (
        mock.patch("isoroc.io.sources.remote.fs") as fs,
        mock.patch.dict("os.environ", clear=True),
    ):
        fs.resolve_s3_region = "region-of-{}".format
        file_system_class = getattr(fs, class_name)
        get_file_info = file_system_class.return_value.get_file_info
        get_file_info.side_effect = OSError("mock failure")
        with pytest.raises(InputError, match="mock failure"):
            evaluate_source(uri, storage_options=storage_options)
    file_system_class.assert_called_once_with(**expected_kwargs)
    get_file_info.assert_called_once_with("b/t")


@pytest.mark.parametrize(
    ("uri", "extra_options"),
    [
        ("s3://scores/nothing", {}),
        (f"s3://id:{SECRET}@scores/t", {}),
        (f"s3://scores/t?token={SECRET}", {}),
        ("s3://scores/t", {"unknown": SECRET}),
    ],
)
def test_remote_error_contains_no_secret(s3_options, uri, extra_options):
    with pytest.raises(InputError) as exception_info:
        evaluate_source(uri, storage_options=s3_options | extra_options)
    assert SECRET not in "".join(traceback.format_exception(exception_info.value))


@pytest.mark.slow
def test_command_output_contains_no_secret(s3_options, tmp_path):
    flags = [f"--storage-option={name}={value}" for name, value in s3_options.items()]
    report_path = tmp_path / "report.html"
    result = run_cli("evaluate", "s3://scores/t", *flags, "--json", "--report", report_path)
    assert SECRET not in result.stdout + result.stderr + report_path.read_text()
