"""The declaration of an option: one dataclass field holds its default, validation and flag."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any, Self, dataclass_transform, get_args

from isoroc.config.flags import Flag
from isoroc.errors import validate_choice

type Converter = Callable[[str, Any], object]  # Takes the option's name and value.

_METADATA_KEY = "option"


def define_option[T](
    default: T, flag: Flag, *, choices: object = None, convert: Converter | None = None
) -> T:
    """Declare a field of an `OptionGroup`.

    Args:
        default: The value when the option is not given.
        flag: The option's command-line form.
        choices: A `Literal` type that lists the valid values.
        convert: Validates a value other than the default, and returns it in canonical form.
    """
    return field(default=default, metadata={_METADATA_KEY: (flag, get_args(choices), convert)})


@dataclass(frozen=True)
class Option:
    """The definition of one field of an `OptionGroup`."""

    group: type[OptionGroup]
    name: str
    default: object
    flag: Flag
    choices: tuple[str, ...]
    convert: Converter | None

    def with_flag(self, **changes: Any) -> Self:
        """Return a copy whose `Flag` has these `changes`, for a command that needs them."""
        return replace(self, flag=replace(self.flag, **changes))


@dataclass_transform(frozen_default=True, kw_only_default=True)
@dataclass(frozen=True, repr=False)
class OptionGroup:
    """Base class of the option classes, which it makes frozen dataclasses.

    It validates every field that is not at its default. Options may hold credentials, so `repr`
    does not show them.
    """

    def __init_subclass__(cls) -> None:
        dataclass(cls, frozen=True, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        for option in self._get_validated_options():
            value = getattr(self, option.name)
            if value is option.default:
                continue
            if option.convert:
                object.__setattr__(self, option.name, option.convert(option.name, value))
            else:
                validate_choice(option.name, value, option.choices)

    @classmethod
    def get_options(cls, *names: str) -> dict[str, Option]:
        """Return the definitions of the fields with these `names`, or of all fields."""
        options = {
            item.name: Option(cls, item.name, item.default, *item.metadata[_METADATA_KEY])
            for item in fields(cls)
        }
        return {name: options[name] for name in names or options}

    @classmethod
    @cache
    def _get_validated_options(cls) -> list[Option]:
        return [option for option in cls.get_options().values() if option.choices or option.convert]
