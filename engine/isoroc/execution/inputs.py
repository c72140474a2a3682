"""The columns that a `JobConfig` names, and the `Source` that holds them.

Without `data`, each column is given as an array, and takes the name of its parameter.
"""

from dataclasses import replace
from numbers import Real

from isoroc.config.job import JobConfig
from isoroc.errors import InputError
from isoroc.io.binding import ColumnBinding
from isoroc.io.source import ArraySource, JoinedSource, Source, TableSource
from isoroc.policy.transforms import Gain

LABEL_PARAMETER = "y_true"
GROUP_PARAMETER = "group"


def is_column(value: object) -> bool:
    """Tell whether an option that takes a number or a column was given a column."""
    return value is not None and type(value) is not float and not isinstance(value, Real)


def resolve_column(config: JobConfig, parameter: str, value: object) -> str:
    """Return the name under which the source holds the column `value` of this `parameter`."""
    if config.inputs.data is None:
        return parameter
    if not isinstance(value, str):
        type_name = type(value).__name__
        raise InputError(f"With data=, {parameter} must be a column name, not {type_name}.")
    return value


def resolve_optional_column(config: JobConfig, parameter: str, value: object) -> str | None:
    """Like `resolve_column`, but return None if `value` is None."""
    return None if value is None else resolve_column(config, parameter, value)


def _resolve_number_or_column(config: JobConfig, parameter: str, value: object) -> str | None:
    return resolve_column(config, parameter, value) if is_column(value) else None


def _list_score_parameters(score_count: int) -> list[str]:
    if score_count == 1:
        return ["y_score"]
    return [f"score_{index + 1}" for index in range(score_count)]


def bind_columns(config: JobConfig, has_labels: bool) -> ColumnBinding:
    """Return the names of the label, the scores and the other numeric columns."""
    inputs = config.inputs
    parameters = _list_score_parameters(len(inputs.scores))
    scores = zip(parameters, inputs.scores, strict=True)
    return ColumnBinding(
        label=resolve_column(config, LABEL_PARAMETER, inputs.label) if has_labels else None,
        scores=tuple(resolve_column(config, parameter, score) for parameter, score in scores),
        weight=resolve_optional_column(config, "weight", inputs.weight),
        negative_rate=_resolve_number_or_column(
            config, "negative_rate", config.sampling.negative_rate
        ),
        costs=(
            _resolve_number_or_column(config, "cost_fp", config.costs.cost_fp),
            _resolve_number_or_column(config, "cost_fn", config.costs.cost_fn),
        ),
        scale=config.model.scale,
        join_key=config.labelling.on,
    )


def bind_gain(config: JobConfig, gain: Gain) -> Gain:
    """Return `gain` with its cost columns under the names that they have in the source."""
    if config.inputs.data is not None:
        return gain

    def bind_cost(parameter: str, gain_cost: float | str, given_cost: object) -> float | str:
        if not isinstance(gain_cost, str):
            return gain_cost
        if not is_column(given_cost):
            raise InputError(
                f"The rule ranks rows by the column {gain_cost!r}. "
                f"Give data=, or an array as {parameter}."
            )
        return parameter

    return replace(
        gain,
        cost_fn=bind_cost("cost_fn", gain.cost_fn, config.costs.cost_fn),
        cost_fp=bind_cost("cost_fp", gain.cost_fp, config.costs.cost_fp),
    )


def open_source(config: JobConfig) -> Source:
    """Return the source of the rows that `config` describes. Nothing is read yet."""
    inputs = config.inputs
    if inputs.data is None:
        return ArraySource(_collect_arrays(config))
    if config.labelling.on is None:
        return TableSource(inputs.data)
    return JoinedSource(TableSource(inputs.data), TableSource(config.labelling.labels))


def _collect_arrays(config: JobConfig) -> dict[str, object]:
    """Return every option that may be an array, by column name. A scan uses those that are."""
    inputs = config.inputs
    arrays: dict[str, object] = {
        LABEL_PARAMETER: inputs.label,
        GROUP_PARAMETER: inputs.by[0] if inputs.by else None,
        "weight": inputs.weight,
        "cluster": inputs.cluster,
        "time": inputs.time,
        "negative_rate": config.sampling.negative_rate,
        "cost_fp": config.costs.cost_fp,
        "cost_fn": config.costs.cost_fn,
    }
    arrays.update(zip(_list_score_parameters(len(inputs.scores)), inputs.scores, strict=True))
    return arrays
