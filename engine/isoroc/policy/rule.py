"""The deployable rule, and its serialization as JSON."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
lazy import polars as pl

from isoroc.config.options import RuleOptions
from isoroc.config.population import PopulationOptions
from isoroc.config.scalars import validate_cost, validate_number
from isoroc.config.types import (
    DEFAULT_DIRECTION,
    DIRECTIONS,
    Direction,
    ModelScale,
    PathLike,
    RuleSource,
    SerializableRule,
)
from isoroc.errors import InputError, validate_choice
from isoroc.formatting.rules import render_rule_html
from isoroc.io.sql_quoting import quote_identifier
from isoroc.policy.sql import format_threshold_condition
from isoroc.policy.transforms import Gain, build_float_expr
from isoroc.stats.point import Point
from isoroc.stats.score_order import SCORE_DTYPES, ScoreOrder
lazy from isoroc.io.writers.atomic import open_atomic
lazy from isoroc.io.writers.json import format_json

type _JsonObject = Mapping[str, Any]

FORMAT_VERSION = 2  # The version of every JSON document that isoroc writes.
COST_OPTION_NAMES = ("cost_fn", "cost_fp", "cost_flag")
DEFAULT_SCORE_COLUMN = "score"
_ARRAY_SCORE_NAME = "y_score"  # The name that scores have if they were passed as an array.
# Documents from earlier releases lack these fields.
_OPTIONAL_FIELD_DEFAULTS = {"cost_flag": 0.0, "gain": None, "train_negative_rate": None}


@dataclass(frozen=True, kw_only=True)
class Rule:
    """Flags a row whose score is at the threshold or beyond it. `Evaluation.rule` chooses one.

    >>> Rule(threshold=0.25, direction="lower").sql()
    '"score" <= 0.25E0'
    """

    threshold: float
    direction: Direction = DEFAULT_DIRECTION
    score: str = DEFAULT_SCORE_COLUMN
    """The name of the score column."""
    score_precision: str = "float64"
    """The dtype of the tuning scores. The rule flags the same scores in any wider type."""
    flags_nobody: bool = False
    """Whether the rule flags no row, whatever its score."""
    prior: float | None = None
    """The prior that the rule was tuned for. None if it came from the class counts alone."""
    cost_fn: float | str = PopulationOptions.cost_fn
    """A number or a column name."""
    cost_fp: float | str = PopulationOptions.cost_fp
    """A number or a column name."""
    cost_flag: float = PopulationOptions.cost_flag
    gain: Gain | None = None
    """The formula whose result is compared with the threshold. None compares the score itself."""
    cuts: tuple[float, ...] | None = None
    """The cuts of the risk bands. `apply` uses this field and the next three."""
    train_prior: float | None = None
    train_negative_rate: float | None = None
    scale: ModelScale | None = None
    point: Point | None = field(default=None, compare=False, repr=False)
    """The rule's metrics on the tuning rows. None for a loaded rule."""

    def __post_init__(self) -> None:
        validate_choice("direction", self.direction, DIRECTIONS)
        validate_choice("score_precision", self.score_precision, SCORE_DTYPES)
        validate_number("threshold", self.threshold)
        if not isinstance(self.cost_fn, str):
            validate_cost("cost_fn", self.cost_fn)
        if not isinstance(self.cost_fp, str):
            validate_cost("cost_fp", self.cost_fp, allow_zero=True)
        validate_cost("cost_flag", self.cost_flag, allow_zero=True)

    @property
    def compared_name(self) -> str:
        """The display name of the value that is compared with the threshold."""
        return "gain" if self.gain else self.score

    @property
    def cut(self) -> float:
        """The float64 to compare scores of any type with. NaN flags no row."""
        if self.flags_nobody:
            return math.nan
        score_order = ScoreOrder(self.direction, self.score_precision)
        # A score at the threshold has two float64 values: one by a cast, and one through text.
        cast_score = score_order.round_threshold(self.threshold)
        parsed_score = float(str(np.dtype(score_order.dtype).type(cast_score)))
        sign = score_order.sign
        if all(sign * score <= sign * self.threshold for score in (cast_score, parsed_score)):
            return self.threshold + 0.0  # The threshold itself flags both.
        return score_order.widen_threshold(cast_score)

    def expr(self, score: str | pl.Expr | None = None) -> pl.Expr:
        """Return the column `flag` as a Polars expression, which is null for a missing value.

        `score` is a column name or an expression that replaces the rule's score column.
        """
        values = build_float_expr(self.score if score is None else score)
        if self.gain:
            values = self.gain.expr(values)
        cut = self.cut
        if math.isnan(cut):
            return pl.when(values.is_not_null()).then(False).alias("flag")
        is_flagged = values >= cut if self.direction == "higher" else values <= cut
        return is_flagged.alias("flag")

    def sql(self, score: str | None = None) -> str:
        """Return a condition in standard SQL, which is never true for a null or NaN score.

        `score` is a column name that replaces the rule's score column.
        """
        operand = quote_identifier(score or self.score)
        if self.gain:
            operand = self.gain.sql(operand)
        return format_threshold_condition(operand, self.cut, self.direction)

    def to_dict(self) -> dict[str, object]:
        """Return the document that `save` writes."""
        values = {name: getattr(self, name) for name in _SAVED_FIELD_NAMES}
        if self.gain:
            values["gain"] = asdict(self.gain)
        return {"format": FORMAT_VERSION, "rule": values}

    def save(self, path: PathLike) -> None:
        """Write the rule to `path` as a small JSON file, for `load`, `apply` and `summarize`."""
        text = format_json(self.to_dict(), indent=2) + "\n"
        with open_atomic(path, ()) as file:
            file.write(text.encode())

    @classmethod
    def load(cls, source: RuleSource) -> Self:
        """Read the JSON of `save` or of `isoroc evaluate --json`, from a path or from a dict."""
        source_name = str(source) if isinstance(source, str | Path) else "The rule"
        try:
            return cls(**_parse_fields(_read_document(source)))
        except OSError as error:
            raise InputError(f"Could not read {source_name}: {error.strerror}.") from None
        except KeyError as error:
            reason = f"the key {error} is missing"
        except (TypeError, ValueError) as error:
            reason = str(error).rstrip(".")
        raise InputError(
            f"{source_name} is not the JSON of a rule or of `isoroc evaluate`: {reason}."
        )

    def _repr_html_(self) -> str:
        tuning_metrics = None if self.point is None else self.point.to_dict()
        return render_rule_html(self, tuning_metrics)


_SAVED_FIELD_NAMES = tuple(rule_field.name for rule_field in fields(Rule) if rule_field.compare)


def get_score_column(score_name: str) -> str:
    """Return the column that a rule reads if it was tuned on scores named `score_name`."""
    return DEFAULT_SCORE_COLUMN if score_name == _ARRAY_SCORE_NAME else score_name


def _read_document(source: RuleSource) -> _JsonObject:
    if isinstance(source, SerializableRule):
        return source.to_dict()
    if isinstance(source, Mapping):
        return source
    document: _JsonObject = json.loads(Path(source).expanduser().read_bytes())
    return document


def _convert_format_1(document: _JsonObject) -> _JsonObject:
    """Derive the `rule` object of format 2 from a document of format 1, which has none."""
    return {
        "train_prior": None,
        "scale": None,
        **document,
        "threshold": document["best"]["threshold"],
        "score": get_score_column(document["score"]),
        "flags_nobody": False,
        "prior": None if document["prior_source"] == "file" else document["prior"],
        "cuts": [band["cut"] for band in document.get("bands", ())] or None,
    }


def _get_rule_object(document: _JsonObject) -> _JsonObject:
    """Return the `rule` object of `document` in the current format."""
    version = document["format"]
    if version == 1:
        return _convert_format_1(document)
    if version != FORMAT_VERSION:
        raise InputError(f"it has format {version!r}, which requires a later version of isoroc")
    rule_object: _JsonObject = document["rule"]
    return rule_object


def _parse_gain(gain_object: _JsonObject) -> Gain:
    values = {**gain_object}
    values["float32"] = tuple(values.get("float32", ()))  # JSON stores a tuple as a list.
    return Gain(**values)


def _parse_fields(document: _JsonObject) -> _JsonObject:
    """Return the arguments of `Rule`. A malformed `document` raises a built-in exception."""
    rule_object = {**_OPTIONAL_FIELD_DEFAULTS, **_get_rule_object(document)}
    values: dict[str, Any] = {name: rule_object[name] for name in _SAVED_FIELD_NAMES}
    if values["gain"]:
        values["gain"] = _parse_gain(values["gain"])
    # Strict JSON stores NaN as null, and infinity as a string that `float` parses.
    threshold = values["threshold"]
    values["threshold"] = math.nan if threshold is None else float(threshold)
    if values["cuts"]:
        values["cuts"] = tuple(map(float, values["cuts"]))
    return values


def resolve_rule(options: RuleOptions) -> Rule | None:
    """Return the rule that `options.rule` or `options.threshold` gives, or None without either.

    The rule for a bare threshold has the default direction, regardless of `options.direction`.
    """
    if options.rule is None:
        return None if options.threshold is None else Rule(threshold=options.threshold)
    if options.threshold is not None:
        raise InputError(
            f"Give threshold or rule, not both: threshold={options.threshold!r} would replace "
            "the rule's threshold."
        )
    rule = Rule.load(options.rule)
    if options.direction not in (None, rule.direction):
        raise InputError(
            f"The rule has direction {rule.direction!r}, but direction={options.direction!r} was "
            "given. Omit direction."
        )
    return rule
