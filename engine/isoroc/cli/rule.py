"""`isoroc rule`."""

from isoroc.cli.outputs import print_result
from isoroc.config.job import JobConfig
from isoroc.errors import escape_control_characters
from isoroc.formatting.rules import format_gain, format_rule
from isoroc.policy.rule import Rule


def run_rule_command(config: JobConfig) -> int:
    """Print a saved rule as JSON, as SQL or in words."""
    rule = Rule.load(str(config.rule.rule))
    if config.output.json:
        return print_result(rule.to_dict())
    if config.output.sql:
        return print_result(rule.sql(config.apply.score))
    text = format_rule(rule)
    if rule.gain:
        text += f", where gain is {format_gain(rule.gain)}"
    return print_result(escape_control_characters(text))
