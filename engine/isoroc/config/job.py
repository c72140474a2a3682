"""`JobConfig`, and the options that each public function accepts."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from isoroc.config.cli_options import HoldoutOptions, MatrixOptions, OutputOptions
from isoroc.config.definition import Option, OptionGroup
from isoroc.config.options import (
    ApplyOptions,
    CheckOptions,
    CorrectionOptions,
    CostOptions,
    DecisionOptions,
    GroupOptions,
    InputOptions,
    LabelOptions,
    ModelOptions,
    ReadOptions,
    ReferenceOptions,
    ResamplingOptions,
    RuleOptions,
    SamplingOptions,
)
from isoroc.errors import UnknownNameError

type OptionSet = Mapping[str, Option]

SOURCE_OPTIONS = InputOptions.get_options("data") | ReadOptions.get_options(
    "where",
    "sheet",
    "encoding",
    "header",
    "date_order",
    "decimal",
    "storage_options",
    "threads",
    "memory",
)
EVALUATE_OPTIONS = (
    InputOptions.get_options("label", "scores")
    | ReadOptions.get_options("positive")
    | RuleOptions.get_options("direction")
    | SamplingOptions.get_options()
    | CostOptions.get_options()
    | ModelOptions.get_options()
    | InputOptions.get_options("weight")
    | ReadOptions.get_options("weight_kind", "missing")
    | SOURCE_OPTIONS
)
COMPARE_OPTIONS = InputOptions.get_options("cluster") | EVALUATE_OPTIONS
SUMMARIZE_OPTIONS = (
    InputOptions.get_options("by", "time")
    | GroupOptions.get_options()
    | RuleOptions.get_options("threshold", "rule")
    | LabelOptions.get_options("labels", "on")
    | ReferenceOptions.get_options()
    | CheckOptions.get_options()
    | EVALUATE_OPTIONS
)
APPLY_OPTIONS = (
    RuleOptions.get_options()
    | ApplyOptions.get_options()
    | CorrectionOptions.get_options()
    | SOURCE_OPTIONS
)


@dataclass(frozen=True, kw_only=True)
class JobConfig:
    """Every option of one call or command. A group that it does not accept has its defaults."""

    inputs: InputOptions = InputOptions()
    read: ReadOptions = ReadOptions()
    sampling: SamplingOptions = SamplingOptions()
    costs: CostOptions = CostOptions()
    model: ModelOptions = ModelOptions()
    rule: RuleOptions = RuleOptions()
    decision: DecisionOptions = DecisionOptions()
    resampling: ResamplingOptions = ResamplingOptions()
    grouping: GroupOptions = GroupOptions()
    labelling: LabelOptions = LabelOptions()
    reference: ReferenceOptions = ReferenceOptions()
    checks: CheckOptions = CheckOptions()
    correction: CorrectionOptions = CorrectionOptions()
    apply: ApplyOptions = ApplyOptions()
    matrix: MatrixOptions = MatrixOptions()
    holdout: HoldoutOptions = HoldoutOptions()
    output: OutputOptions = OutputOptions()

    @classmethod
    def from_keywords(cls, options: OptionSet, /, **keywords: object) -> Self:
        """Validate `keywords`, and sort them into their groups. None stands for the default.

        Raises:
            InputError: If a keyword is not among `options`, or its value is invalid.
        """
        values_by_group: dict[type[OptionGroup], dict[str, object]] = defaultdict(dict)
        for name, value in keywords.items():
            if name not in options:
                raise UnknownNameError.from_candidates("option", name, options)
            if value is not None and value is not options[name].default:
                values_by_group[options[name].group][name] = value
        groups: dict[str, Any] = {
            _FIELD_BY_GROUP[group]: group(**values) for group, values in values_by_group.items()
        }
        return cls(**groups)


_FIELD_BY_GROUP = {type(item.default): item.name for item in fields(JobConfig)}
