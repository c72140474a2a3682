"""The assignment of input columns to the roles of a job."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from isoroc.config.options import ReadOptions
from isoroc.config.types import CostColumns, ModelScale
from isoroc.kernels.jit.compiler import Array


class ScoreTransform(Protocol):
    """A mapping from a row to the value that it is ranked by."""

    @property
    def columns(self) -> list[str]:
        """The names of the columns that the transform reads besides the score."""

    def transform_scores(self, scores: Array, columns: Mapping[str, Array], /) -> Array:
        """Return a float64 value for each row."""


class ColumnBinding(NamedTuple):
    """The column name for each role, or None if there is none, and how the scores are read.

    Attributes:
        label: The labels.
        scores: The scores, one column for each model.
        weight: The row weights.
        negative_rate: The rate at which each row's negatives were sampled.
        costs: The costs, indexed by label: `cost_fp`, then `cost_fn`.
        scale: The scale that the scores are validated against.
        transform: The transform whose results replace the scores.
        labelled_score_count: How many of the first `scores` require a label. None means all.
        join_key: The id column, if the labels come from a separate source.
    """

    label: str | None
    scores: tuple[str, ...]
    weight: str | None
    negative_rate: str | None
    costs: CostColumns = (None, None)
    scale: ModelScale | None = None
    transform: ScoreTransform | None = None
    labelled_score_count: int | None = None
    join_key: str | None = None

    @property
    def numeric_columns(self) -> tuple[str, ...]:
        """The names of the columns that must hold numbers."""
        transform_columns = self.transform.columns if self.transform else ()
        optional_columns = (self.weight, self.negative_rate, *self.costs, *transform_columns)
        return (*self.scores, *(name for name in optional_columns if name is not None))

    @property
    def is_weighted(self) -> bool:
        """Whether a weight or rate column gives each row a weight."""
        return self.weight is not None or self.negative_rate is not None

    def get_nonuniform_class_mask(self, options: ReadOptions) -> list[bool]:
        """Return for each label whether the observations of that class may differ in weight."""
        has_sampling_weights = self.weight is not None and options.weight_kind == "sampling"
        return [has_sampling_weights or self.negative_rate is not None, has_sampling_weights]
