"""The text and HTML renderers of display elements."""

from isoroc.formatting.elements import Section, render_html, render_text


def build_elements(text):
    """Build one element of each type, with `text` in every position."""
    return [text, [[text, text]], Section(text, [[text], [text]])]


def test_render_text_aligns_and_separates_elements():
    section = Section("Heading", [["", "value"], ["tpr", "0.50"]], note="Not rendered.")
    actual = render_text(["Paragraph.", [["Rows", "10"]], section])
    assert actual == "Paragraph.\n\nRows  10\n\nHeading\n       value\n  tpr  0.50"


def test_render_text_escapes_control_characters():
    actual = render_text(build_elements("\x1b"))
    assert "\x1b" not in actual
    assert actual.count(r"\x1b") == 6


def test_render_html_escapes_markup():
    actual = render_html(build_elements("<i>"))
    assert "<i>" not in actual
    assert actual.count("&lt;i&gt;") == 6
