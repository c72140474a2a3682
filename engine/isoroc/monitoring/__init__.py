"""Per-group metrics, drift from a reference, and the checks that are evaluated on them."""
