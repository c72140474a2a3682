"""Every CSV dialect gives the same result, and a malformed row gives an error."""

import csv
import io
import math
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import isoroc
from isoroc import InputError
from isoroc.io.sources.text import lines
from source_support import evaluate_source, list_thresholds, write_content

BLOCK_SIZES = (64, lines.BLOCK_BYTES)
sample_rows = st.tuples(
    st.booleans(),
    st.integers(-9, 9) | st.floats(allow_nan=False) | st.none(),
    st.text('ab é€;,\t|"\n', max_size=6),
)


def format_record(fields, separator, quoting):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, quoting=quoting).writerow(fields)
    return stream.getvalue().removesuffix("\r\n")


@st.composite
def csv_texts(draw, rows, label_names):
    """Draw the text of (label, score, note) `rows` in an arbitrary dialect."""

    def draw_choice(*choices):
        return draw(st.sampled_from(choices))

    separator = draw_choice(",", ";", "\t", "|")
    line_ending = draw_choice("\n", "\r\n", "\r")
    decimal_separator = draw_choice(".", ",")
    missing_marker = draw_choice("", "NA", "nan")
    padding = draw_choice("", " ")
    column_order = draw(st.permutations(range(3)))

    records = [(draw_choice("label", " Label"), draw_choice("score", "SCORE "), "note")]
    for label, score, note in rows:
        score_text = missing_marker
        if score is not None:
            score_text = padding + repr(score).replace(".", decimal_separator)
        records.append((label_names[label] + padding, score_text, note))

    text = draw_choice("", "Scores of May" + 2 * line_ending, '"A title", by; me' + line_ending)
    for record in records:
        fields = [record[index] for index in column_order]
        quoting = draw_choice(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
        blank_record = draw_choice("", "", line_ending, 2 * separator + line_ending)
        text += format_record(fields, separator, quoting) + line_ending + blank_record
    return text.removesuffix(draw_choice("", line_ending))


def assert_random_dialect_matches_arrays(directory, data):
    rows = [*data.draw(st.lists(sample_rows, max_size=20)), (True, 0.25, ""), (False, -1.5, "")]
    label_names = data.draw(st.sampled_from([("0", "1"), ("No", "sí"), ("FALSE", "true")]))
    encoding = data.draw(st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"]))
    content = data.draw(csv_texts(rows, label_names)).encode(encoding)
    path = write_content(directory, content)

    # The other encodings are the default or have a byte-order mark.
    encoding_option = encoding if encoding == "cp1252" else None
    with mock.patch.object(lines, "BLOCK_BYTES", data.draw(st.sampled_from(BLOCK_SIZES))):
        actual = evaluate_source(
            path, missing="drop", positive=label_names[True], encoding=encoding_option
        )

    labels, scores, _ = map(list, zip(*rows, strict=True))
    expected = isoroc.evaluate(labels, scores, missing="drop")
    assert actual.table().equals(expected.table())
    assert actual.n_dropped == expected.n_dropped


@settings(max_examples=40)
@given(data=st.data())
def test_read_delimited_matches_arrays_in_random_dialects(tmp_path_factory, data):
    assert_random_dialect_matches_arrays(tmp_path_factory.mktemp("dialect"), data)


@pytest.mark.extended
@settings(max_examples=max(300, settings.default.max_examples))
@given(data=st.data())
def test_read_delimited_matches_arrays_in_many_random_dialects(tmp_path_factory, data):
    assert_random_dialect_matches_arrays(tmp_path_factory.mktemp("dialect"), data)


@pytest.mark.parametrize(
    ("content", "expected_scores"),
    [
        ("label,score\n1,35%\n0,\N{MINUS SIGN}2\n", [0.35, -2]),
        ("label score\n1 2.5\n0 1\n", [2.5, 1]),
        ("sep=;\nlabel;score\n1;1,234\n0;1\n", [1.234, 1]),
        ("label;score\n1;1.234\n0;0.5\n", [1.234, 0.5]),
        ('"label", "score"\n1, 2\n  \n0, 1\n', [2, 1]),
        ('label,score,"two\nlines"\n1,2,5" disk\n0,1,x\n', [2, 1]),
        (",label,score,,\n0,1,Inf,,\n1,0,-inf,,\n", [math.inf, -math.inf]),
    ],
)
def test_read_delimited_accepts_manually_typed_text(tmp_path, content, expected_scores):
    assert list_thresholds(evaluate_source(write_content(tmp_path, content))) == expected_scores


@pytest.mark.parametrize(("separator", "last_score"), [(",", "0.5"), (";", "0,5"), ("\t", "0,5")])
def test_read_delimited_accepts_fraction_after_blocks_of_integers(
    tmp_path, monkeypatch, separator, last_score
):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 4096)
    content = f"label{separator}score\n" + f"no{separator}0\n" * 20_000
    path = write_content(tmp_path, content + f"sí{separator}{last_score}\n")
    assert evaluate_source(path, positive="sí").best().threshold == 0.5


@pytest.mark.parametrize("block_bytes", [48, lines.BLOCK_BYTES])
@pytest.mark.parametrize(
    ("last_lines", "message"),
    [
        ("1,0,5,x\n", "Line 42 .* has 4 fields, not 3: '1,0,5,x'"),
        ("1,0.5\n0,0.1,x\n", "Line 42 .* has 2 fields"),
        ('1,0.5,"a\n0,0.1,b\n', "Line 4[23] .*quote"),
        ('1,0.5,"a\n0,0.1,"b\n1,0.3,c\n', "Line 4[23] .*quote"),
        ('1,0.5,"\n0,0.1,"\n', "Line 43 .* looks like a row"),
        ('1,0.5,"a"b\n', "Line 42 .* stray quote"),
        ("label,score,note\n", "not a number in 1 row, first at row 41"),
        (",,only a note\n", "missing"),
        ("1,9007199254740993,x\n", "cannot hold exactly"),
        ('1,"1,234",x\n', "1,234 .* ambiguous"),
    ],
)
def test_read_delimited_reports_malformed_row(
    tmp_path, monkeypatch, last_lines, message, block_bytes
):
    monkeypatch.setattr(lines, "BLOCK_BYTES", block_bytes)
    path = write_content(tmp_path, "label,score,note\n" + "1,2,a\n0,1,b\n" * 20 + last_lines)
    with pytest.raises(InputError, match=message):
        evaluate_source(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("label,score,score\n1,2,3\n0,1,2\n", "2 columns .* named 'score'"),
        ("Title\nlabel;points;id\n1;2;3\n", "no column 'score'.*'label', 'points', 'id'"),
        ("label;score\n1;1.234\n0;950\n", "ambiguous"),
        ("label;score\n1;1.234\n0;0,5\n", "ambiguous"),
        ("label,score\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_read_delimited_rejects_invalid_file(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        evaluate_source(write_content(tmp_path, content))


def test_decimal_option_resolves_ambiguous_number(tmp_path):
    path = write_content(tmp_path, "label;score\n1;1.234\n0;-9\n")
    assert evaluate_source(path, decimal=".").best().threshold == 1.234
    assert evaluate_source(path, decimal=",").best().threshold == 1234

    path = write_content(tmp_path, "label;score\n1;0.5\n0;0\n")
    with pytest.raises(InputError, match="not a number"):
        evaluate_source(path, decimal=",")


def test_read_delimited_treats_hexadecimal_label_as_string(tmp_path):
    path = write_content(tmp_path, "label,score\n1,2\n0xFF,1\n")
    assert evaluate_source(path, positive="0xFF").auc == 0
