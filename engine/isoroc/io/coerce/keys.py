"""Canonical forms and integer ids of group and join keys.

Equal values are one key, whichever type or format each file stores them in.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from isoroc.io.coerce.columns import build_type_error, to_series
from isoroc.io.scan import RawBatch
from isoroc.io.validate import ValidatedBatch
from isoroc.kernels.batch import NO_GROUP, as_readonly
from isoroc.kernels.hash_table import Factorizer
from isoroc.kernels.jit.compiler import Array
from isoroc.runtime.threads import parallel_imap

# Each key has an int64 code. An integer is its own code, and the lowest 2**33 codes are reserved
# for null and for all other keys.
_NULL_CODE = np.iinfo(np.int64).min
_MIN_TEXT_CODE = _NULL_CODE + 1
_MIN_INTEGER_CODE = _NULL_CODE + 2**33
_ID_BITS = 32

# The replacement for each pattern, applied in this order.
_CANONICAL_REPLACEMENTS = {
    # An integer loses its zero decimals, except in 1.000, which may be a thousand.
    r"^(-?(?:0|[1-9]\d*))(\.00?|,00?|\.0{4,})$": "${1}",
    # A timestamp has a space before the time, and no trailing zeros in its fraction.
    r"^([\d-]{10})[T ]([\d:]{8})(?:\.0+|(\.\d*[1-9])0*)?([-+Z].*)?$": "${1} ${2}${3}${4}",
    # UTC is written as +00:00.
    r"^([\d-]{10} [\d:.]+)(?:Z|\+0000)$": "${1}+00:00",
    # Midnight is written as the date.
    r"^([\d-]{10}) 00:00:00$": "${1}",
    "^(True|TRUE)$": "true",
    "^(False|FALSE)$": "false",
}
# Text that does not match is canonical already, which saves the replacements for most ids. The
# character class is everything but printable ASCII, and also space, "+", ",", "." and ":".
_MAYBE_NONCANONICAL_PATTERN = r"[^!-*\-/-9;-~]|^(?:True|TRUE|False|FALSE|-?\de-\d+|)$"
_TRAILING_ZEROS_PATTERN = r"^(-?\d+)(?:\.0+|(\.\d*[1-9])0*)$"
_SCIENTIFIC_NOTATION_PATTERN = r"^-?\d(\.\d+)?e[-+]\d\d+$"
_DECIMAL_COMMA_PATTERN = r"^(\s*-?\d+),(\d+\s*)$"


def normalize_text(values: pl.Series) -> pl.Series:
    """Return `values` as NFC text without outer whitespace, with null for empty text."""
    return values.cast(pl.String).str.strip_chars().str.normalize("NFC").replace("", None)


def canonicalize_keys(values: pl.Series) -> pl.Series:
    """Return the canonical text of each key, so that 1, 1.0 and " 1" are equal. NaN is null."""
    if values.dtype == pl.String and not values.str.contains(_MAYBE_NONCANONICAL_PATTERN).any():
        return values
    text = normalize_text(values.fill_nan(None) if values.dtype.is_float() else values)
    if values.dtype.is_numeric():
        return text.str.replace(_TRAILING_ZEROS_PATTERN, "${1}${2}").replace("-0", "0")

    for pattern, replacement in _CANONICAL_REPLACEMENTS.items():
        text = text.str.replace(pattern, replacement)
    is_scientific = text.str.contains(_SCIENTIFIC_NOTATION_PATTERN).fill_null(False)
    if not is_scientific.any():
        return text
    return canonicalize_keys(text.cast(pl.Float64, strict=False)).zip_with(is_scientific, text)


def _parse_canonical_integers(text: pl.Series) -> pl.Series:
    """Parse `text` as Int64, with null where formatting would not restore it, as for "007"."""
    integers = text.cast(pl.Int64, strict=False)
    return integers.set((integers.cast(pl.String) != text).fill_null(False), None)


def get_key_column(batch: RawBatch, name: str) -> pl.Series:
    """Return key column `name` with decimal points, null for NaN, and Int64 where it fits."""
    values = to_series(batch.columns[name])
    dtype = values.dtype
    if batch.has_semicolons and dtype == pl.String:
        return values.str.replace(_DECIMAL_COMMA_PATTERN, "${1}.${2}")
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary, pl.Duration):
        raise build_type_error(name, "keys", dtype)
    if dtype.is_integer() and dtype not in (pl.UInt64, pl.Int128, pl.UInt128):
        return values.cast(pl.Int64)
    return values.fill_nan(None) if dtype.is_float() else values


def get_join_keys(batch: RawBatch, name: str) -> pl.Series:
    """Return id column `name` as Int64 if all ids are integers, and otherwise as canonical text."""
    column = to_series(batch.columns[name])
    if column.dtype == pl.Binary:  # UUIDs are often stored as bytes.
        return column.bin.encode("hex")

    values = get_key_column(batch, name)
    if values.dtype == pl.Int64:
        return values
    if values.dtype.is_float():
        integers = values.cast(pl.Int64, strict=False)
        if integers.eq_missing(values).all():
            return integers
    if values.dtype.is_numeric():
        return canonicalize_keys(values)

    text = values.cast(pl.String)
    # Testing the first id saves parsing all of them if they are not numeric.
    if not _parse_canonical_integers(text.drop_nulls().head(1)).has_nulls():
        integers = _parse_canonical_integers(text)
        if integers.count() == text.count():
            return integers
    return canonicalize_keys(text)


def cast_to_common_type(first: pl.Series, second: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return the keys of two sources in types that can be concatenated, as text if necessary."""
    are_numeric = first.dtype.is_numeric() and second.dtype.is_numeric()
    if first.dtype == second.dtype or are_numeric or not first.count():
        return first, second
    return canonicalize_keys(first), canonicalize_keys(second)


def _create_string_pool() -> pl.Series:
    """Return a Series whose dtype assigns an integer to each distinct string that is cast to it.

    The caller must keep the Series: Polars resets the categories once no Series uses them.
    """
    return pl.Series([""], dtype=pl.Categorical(pl.Categories.random()))


class _PreparedKeys(NamedTuple):
    """One key column of one batch, with an int64 for each row that identifies its raw value."""

    values: pl.Series
    physical_values: Array
    type_name: str | None  # The type that they are comparable within. None if they are key codes.


class _ColumnEncoder:
    """An encoder that assigns consecutive ids to the keys of one column.

    Canonicalization is slow, so it is applied only to the first occurrence of each raw value.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._is_untyped = False
        self._code_factorizer = Factorizer()
        self._raw_strings = _create_string_pool()
        self._canonical_strings = _create_string_pool()
        # By type name: the factorizer of the physical values, and the key id of each of its ids.
        self._raw_encodings: dict[str, tuple[Factorizer, Array]] = {}

    @property
    def null_id(self) -> int:
        """The id of the null key, or -1 if it has not occurred."""
        return self._code_factorizer.get_code(_NULL_CODE)

    def prepare_keys(self, batch: RawBatch) -> _PreparedKeys:
        """Convert the column of `batch` to int64 values. Threads may call this concurrently."""
        values = get_key_column(batch, self.name)
        if self.name in batch.untyped_columns:
            self._is_untyped = True

        dtype = values.dtype
        if dtype == pl.Int64 and cast(int, values.min() or 0) >= _MIN_INTEGER_CODE:
            codes = values.fill_null(_NULL_CODE) if values.has_nulls() else values
            return _PreparedKeys(values, codes.to_numpy(), None)
        if dtype.is_float():
            bits = values.cast(pl.Float64).to_numpy().view(np.int64)
            return _PreparedKeys(values, bits, str(dtype))
        if dtype.is_temporal() or dtype == pl.Boolean:
            physical = values.to_physical()
            type_name = str(dtype)
        else:
            physical = values.cast(pl.String).cast(self._raw_strings.dtype).to_physical()
            type_name = "text"
        physical = physical.cast(pl.Int64).fill_null(_NULL_CODE)
        return _PreparedKeys(values, physical.to_numpy(), type_name)

    def encode(self, keys: _PreparedKeys) -> tuple[Array, Array]:
        """Return each row's key id, and the indices of the rows at which a new key appears."""
        if keys.type_name is None:
            return self._code_factorizer(keys.physical_values)

        if keys.type_name not in self._raw_encodings:
            self._raw_encodings[keys.type_name] = (Factorizer(), np.empty(0, np.uint32))
        raw_factorizer, key_ids = self._raw_encodings[keys.type_name]
        raw_ids, first_rows = raw_factorizer(keys.physical_values)
        if len(first_rows):
            codes = self._compute_codes(keys.values.gather(first_rows))
            added_key_ids, new_key_indices = self._code_factorizer(codes)
            key_ids = np.concatenate([key_ids, added_key_ids])
            first_rows = first_rows[new_key_indices]
            self._raw_encodings[keys.type_name] = (raw_factorizer, key_ids)
        is_identity = np.array_equal(key_ids, np.arange(len(key_ids)))
        return (raw_ids if is_identity else key_ids[raw_ids]), first_rows

    def _compute_codes(self, values: pl.Series) -> Array:
        text = canonicalize_keys(values)
        integers = _parse_canonical_integers(text)
        integers = integers.set((integers < _MIN_INTEGER_CODE).fill_null(False), None)
        string_ids = text.cast(self._canonical_strings.dtype).to_physical().cast(pl.Int64)
        return integers.fill_null(string_ids + _MIN_TEXT_CODE).fill_null(_NULL_CODE).to_numpy()

    def concatenate_keys(self, chunks: list[pl.Series]) -> pl.Series:
        """Concatenate `chunks` of keys for output.

        A type other than text is kept if all chunks have it. Otherwise the result is canonical
        text, or Int64 if all keys are integers and some source was numeric or untyped.
        """
        non_null_chunks = [chunk for chunk in chunks if chunk.count()] or chunks[:1]
        dtypes = {chunk.dtype for chunk in non_null_chunks}
        first_dtype = non_null_chunks[0].dtype
        if len(dtypes) == 1 and first_dtype.to_python() not in (str, type(None)):
            return pl.concat(chunk.cast(first_dtype) for chunk in chunks)

        text = pl.concat(map(canonicalize_keys, chunks))
        if text.count() and (self._is_untyped or any(dtype.is_numeric() for dtype in dtypes)):
            integers = _parse_canonical_integers(text)
            if integers.count() == text.count():
                return integers
        return text


class GroupKeyEncoder:
    """An encoder that numbers the distinct key tuples of columns `names` in order of appearance.

    Attributes:
        group_count: The number of groups so far.
        nbytes: The size of the text in the keys of those groups.
    """

    def __init__(self, names: list[str]) -> None:
        self.group_count = 0
        self.nbytes = 0
        self._encoders = [_ColumnEncoder(name) for name in names]
        # Each combines the ids of the preceding columns with the ids of one more column.
        self._pair_factorizers = [Factorizer() for _ in names[1:]]
        self._key_chunks: list[list[pl.Series]] = [[] for _ in names]

    @property
    def newest_keys(self) -> list[pl.Series]:
        """For each column, the keys of the groups added by the last batch that added any."""
        return [chunks[-1] for chunks in self._key_chunks]

    @property
    def null_group_id(self) -> int:
        """The id of the first column's null key, or -1 if it has not occurred."""
        return self._encoders[0].null_id

    def encode(self, batch: RawBatch) -> Array:
        """Return the uint32 group id of each row of `batch`."""
        return self._assign_group_ids(self._prepare_columns(batch))

    def iter_encoded_batches(
        self, batches: Iterable[ValidatedBatch], thread_count: int
    ) -> Iterator[tuple[ValidatedBatch, Array]]:
        """Yield each batch with its group ids, or with `NO_GROUP` if there is no key column."""

        def prepare_batch(batch: ValidatedBatch) -> tuple[ValidatedBatch, list[_PreparedKeys]]:
            return batch, self._prepare_columns(batch.raw)

        # Hashing text is the slow step, so that is what runs in parallel.
        for batch, columns in parallel_imap(prepare_batch, batches, thread_count):
            yield batch, self._assign_group_ids(columns) if columns else NO_GROUP

    def build_key_frame(self) -> pl.DataFrame:
        """Return a frame whose row `i` holds the keys of group `i`."""
        columns = {
            encoder.name: encoder.concatenate_keys(chunks)
            for encoder, chunks in zip(self._encoders, self._key_chunks, strict=True)
            if chunks
        }
        return pl.DataFrame(columns).rechunk()

    def _prepare_columns(self, batch: RawBatch) -> list[_PreparedKeys]:
        return [encoder.prepare_keys(batch) for encoder in self._encoders]

    def _assign_group_ids(self, columns: list[_PreparedKeys]) -> Array:
        group_ids, first_rows = self._encoders[0].encode(columns[0])
        for index, factorize_pairs in enumerate(self._pair_factorizers, start=1):
            key_ids, _ = self._encoders[index].encode(columns[index])
            pairs = group_ids.astype(np.int64) << _ID_BITS | key_ids
            group_ids, first_rows = factorize_pairs(pairs)
        if len(first_rows):
            self._add_groups(columns, first_rows)
        return as_readonly(group_ids)

    def _add_groups(self, columns: list[_PreparedKeys], first_rows: Array) -> None:
        """Store the keys at `first_rows` of `columns` as new groups."""
        for chunks, column in zip(self._key_chunks, columns, strict=True):
            keys = column.values.gather(first_rows)
            if keys.dtype.to_python() is str:
                # Concatenation copies the text. A view would keep the batch's buffers alive.
                keys = keys.cast(pl.String) + ""
                self.nbytes += int(keys.str.len_bytes().cast(pl.Int64).sum())
            chunks.append(keys)
        self.group_count += len(first_rows)


class KeyIndex:
    """A lookup of keys, in any type, among the rows of `frame`. Those rows must be distinct."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._names = frame.columns
        self._row_count = frame.height
        self._encoder = GroupKeyEncoder(frame.columns)
        self._encoder.encode(RawBatch(dict(frame.to_dict())))

    def find_rows(self, columns: list[pl.Series]) -> Array:
        """Return for each row of `columns` the index of the equal row of the frame, or -1."""
        group_ids = self._encoder.encode(RawBatch(dict(zip(self._names, columns, strict=True))))
        return np.where(group_ids < self._row_count, group_ids.astype(np.int64), -1)
