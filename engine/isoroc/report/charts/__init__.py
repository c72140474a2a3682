"""Altair charts. Curves are drawn from downsampled points; marked points are exact."""
