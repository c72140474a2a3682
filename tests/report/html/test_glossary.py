"""The glossary of a report."""

from isoroc.report.html.glossary import build_glossary_rows


def test_build_glossary_rows_defines_components_of_derived_names():
    rows = build_glossary_rows(["auc_change_low", "best_tpr", "auc", "n_neg"])
    expected_terms = ["auc", "auc_change", "auc_change_low", "tpr", "best_…"]
    assert [term for term, _ in rows] == expected_terms
