import pytest

from isoroc.cli.commands import command_group
from support import TEST, TUNING, WEEKS, call_cli


@pytest.mark.parametrize("name", command_group.commands)
def test_help_describes_every_flag(name):
    help_text = call_cli(name, "--help").stdout
    for parameter in command_group.commands[name].params:
        if parameter.param_type_name == "option":
            assert parameter.help
            assert parameter.opts[0] in help_text


def test_help_shows_defaults_of_option_definitions():
    help_text = " ".join(call_cli("evaluate", "--help").stdout.split())
    assert "--prior NUMBER" in help_text
    assert "every interval. [default: 0.95]" in help_text
    assert "the true class. [default: label]" in help_text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "absent.csv"], "No data file"),
        (["evaluate", TUNING, "--score", "scor"], "Did you mean 'score'"),
        (["evaluate", TUNING, "--prior", "many"], "not a number"),
        (["evaluate", TUNING, "--bands", "2.5"], "not an integer"),
        (["evaluate", TUNING, "--require", "auk>1", "--table", "t.csv"], "Did you mean 'auc'"),
        (["evaluate", TUNING, "--at-least", "tpr=2", "--table", "t.csv"], "tpr ranges from 0 to 1"),
        (["evaluate", TUNING, "--table", "t.doc"], "End its name in"),
        (["evaluate", TUNING, "--table", "no/t.csv"], "no directory"),
        (["evaluate", TUNING, "--rows", "corners"], "--table"),
        (["evaluate", TUNING, "--test-prior", "0.1"], "require --test"),
        (["evaluate", TUNING, "--train-prior", ".5", "--scale", "probability"], "outside 0 to 1"),
        (["compare", WEEKS, "--score", "score"], "twice"),
        (["monitor", WEEKS, "--output", "a.csv", "--output", "./a.csv"], "two outputs"),
        (["monitor", WEEKS, "--no-labels", "--labels", WEEKS, "--on", "day"], "not both"),
        (["apply", TUNING, "--threshold", "1"], "Missing option '--output'"),
        (["apply", TUNING, "--output", "a.csv"], "threshold or a rule"),
        (["apply", TUNING, "--output", "a.csv", "--rule", TEST], "is not the JSON"),
    ],
)
def test_bad_input_gives_one_message_and_no_output(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = call_cli(*arguments, status=2)
    assert message in result.stderr
    assert result.stdout == ""
    assert list(tmp_path.iterdir()) == []
