"""The syntax in which hints refer to options."""

from enum import Enum, auto


class OptionSyntax(Enum):
    """Whether the user passes options as command-line flags or as Python keywords."""

    COMMAND_LINE = auto()
    PYTHON = auto()

    def select_text(self, *, command_line: str, python: str) -> str:
        """Return the argument that is written in this syntax."""
        return command_line if self is OptionSyntax.COMMAND_LINE else python
