"""A page of headline figures, charts and tables. All text in it is escaped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

from backsoon.adapters.charts import layout
from backsoon.adapters.charts.layout import Chart


@dataclass(frozen=True, slots=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""


def page(
    title: str,
    sections: Mapping[str, Sequence[Chart | Table]],
    *,
    subtitle: str = "",
    figures: Mapping[str, str] | None = None,
) -> str:
    """`sections` go by heading, and `figures` by label."""
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.tests["chart"] = lambda item: isinstance(item, Chart)
    return templates.get_template("page.html").render(
        title=title, subtitle=subtitle, figures=figures or {}, sections=sections, layout=layout
    )
