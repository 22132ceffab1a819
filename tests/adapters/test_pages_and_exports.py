import csv
import io
import json
import re
from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st

from backsoon.adapters.charts import Chart, Series, Table, page
from backsoon.adapters.charts.layout import BOTTOM, LEFT, RIGHT, TOP, lay_out
from backsoon.adapters.export import write_csv, write_json_lines

HOSTILE = '"><script>alert(1)</script>{{ 7*7 }}'


def test_a_page_keeps_text_as_text_and_loads_nothing():
    chart = Chart(HOSTILE, [Series(HOSTILE, [(1, 2)], "bars"), Series("b", [(1, 1)])], HOSTILE, HOSTILE, HOSTILE)
    html = page(HOSTILE, {HOSTILE: [chart, Table(HOSTILE, [HOSTILE], [[HOSTILE]])]}, figures={HOSTILE: HOSTILE})
    assert "<script" not in html
    assert not re.search(r"src=|href=|url\(", html)
    assert ElementTree.fromstring(re.search(r"<svg.*</svg>", html, re.DOTALL)[0]).get("aria-label") == HOSTILE


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.integers(0, 10**6).map(lambda n: n / 1000), st.integers(0, 10**6)), min_size=1),
    st.sampled_from(["line", "steps", "dots", "bars"]),
    st.sampled_from(["number", "count", "date"]),
)
def test_every_mark_falls_inside_the_axes(points, mark, unit):
    plan = lay_out(Chart("", [Series("a", points, mark), Series("b", points, mark)], x_unit=unit))
    spots = [spot for drawn in plan.drawn for spot in (*drawn.points, *((bar.x, bar.y) for bar in drawn.bars))]
    assert spots
    assert all(LEFT - 0.2 <= x <= RIGHT and TOP <= y <= BOTTOM for x, y in spots)


def test_an_export_has_no_live_formula_and_json_lines_are_exact():
    texts = ["=1+1", "  @SUM(A1)", "\t-2", "a;+b", 'two\nlines, "quoted" \u2028é']
    records = [{"text": text, "cost": -1.5} for text in texts]
    sheet, lines = io.StringIO(), io.StringIO()
    write_csv(records, ["text", "cost"], sheet)
    write_json_lines(records, lines)
    rows = list(csv.reader(io.StringIO(sheet.getvalue())))[1:]
    assert rows == [[text, "-1.5"] for text in ["'=1+1", "'  @SUM(A1)", "\t'-2", "a;'+b", texts[-1]]]
    assert [json.loads(line) for line in lines.getvalue().splitlines()] == records
