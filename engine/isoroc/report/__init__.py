"""Presentation of computed results as text, JSON, Prometheus metrics, charts and HTML pages."""
