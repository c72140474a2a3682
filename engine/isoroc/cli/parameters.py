"""Click's parameters, generated from the option definitions."""

import click

from isoroc.config.definition import Option
from isoroc.config.flags import ValueType
from isoroc.errors import InputError


class _ParsedType(click.ParamType[object]):
    """Adapts a `ValueType` to click, so that a parse error is reported with the flag's name."""

    def __init__(self, value_type: ValueType) -> None:
        self.name = value_type.metavar
        self._parse = value_type.parse

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> object:
        try:
            return self._parse(value)
        except InputError as error:
            self.fail(str(error), param, ctx)


def build_parameter(option: Option) -> click.Parameter:
    """Return the flag or argument of `option`. An omitted flag gives None, or an empty tuple."""
    flag = option.flag
    is_repeatable = flag.collect is not None
    if flag.is_positional:
        metavar = "FILE..." if is_repeatable else "FILE"
        nargs = -1 if is_repeatable else 1
        return click.Argument(
            [option.name], metavar=metavar, nargs=nargs, required=flag.is_required
        )

    declarations = [f"--{flag.name or option.name.replace('_', '-')}", option.name]
    value_type = flag.value_type
    if value_type is None and not option.choices:
        return click.Option(
            declarations, flag_value=not option.default, default=None, help=flag.help
        )
    return click.Option(
        declarations,
        type=_ParsedType(value_type)
        if value_type
        else click.Choice(option.choices, case_sensitive=False),
        metavar=value_type.metavar if value_type else None,
        multiple=is_repeatable,
        required=flag.is_required,
        help=_format_help(option),
    )


def _format_help(option: Option) -> str:
    default = option.flag.default or option.default
    if option.flag.is_required or isinstance(default, bool) or default in (None, (), ""):
        return option.flag.help
    return f"{option.flag.help} [default: {default}]"


def convert_parameter(option: Option, value: object) -> object:
    """Return the value of `option` for what click parsed, or None if it has its default."""
    if value is None or value == ():
        return option.flag.default
    if option.flag.collect and isinstance(value, tuple):
        return option.flag.collect(value)
    return value
