"""Statistics of a ROC curve at a population's prior: metrics, tables, intervals and tests."""
