import pytest
from pyarrow import parquet

from isoroc import InputError
from source_support import assert_matches_sample, build_sample_table, evaluate_source


@pytest.mark.parametrize(
    ("marker", "format_name"),
    [
        ("_delta_log/0.json", "Delta"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("_spark_metadata/0", "Spark stream"),
    ],
)
def test_validate_outside_tables_rejects_every_form_of_location(tmp_path, marker, format_name):
    table_root = tmp_path / "t"
    partition_directory = table_root / "k=1"
    partition_directory.mkdir(parents=True)
    file_path = partition_directory / "0.parquet"
    parquet.write_table(build_sample_table(), file_path)
    link = tmp_path / "link"
    link.symlink_to(partition_directory)

    # An empty directory of this name does not identify an Iceberg table.
    (table_root / "metadata").mkdir()
    assert_matches_sample(partition_directory)

    marker_path = table_root / marker
    marker_path.parent.mkdir(exist_ok=True)
    marker_path.touch()
    uri = partition_directory.as_uri()
    for data in (partition_directory, file_path, table_root / "k=*", link, uri):
        with pytest.raises(InputError, match=format_name):
            evaluate_source(data)
