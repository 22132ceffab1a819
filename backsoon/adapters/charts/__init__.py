"""Self-contained HTML pages with inline SVG charts: no script, and nothing loaded from elsewhere."""

from backsoon.adapters.charts.layout import Chart, Series
from backsoon.adapters.charts.page import Table, page

__all__ = ["Chart", "Series", "Table", "page"]
