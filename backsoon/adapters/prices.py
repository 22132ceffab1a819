"""What a model charges, from the table that ships with genai-prices."""

from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import TieredPrices

from backsoon.policies.model import Usage


@dataclass(frozen=True, slots=True)
class Prices:
    """USD for a million tokens, and for a thousand searches."""

    input: float
    output: float
    cache_write: float
    cache_read: float
    searches: float


# As dear as the dearest current model, so that a name missing from the table cannot overrun a budget.
UNKNOWN = Prices(input=10, output=50, cache_write=12.5, cache_read=1, searches=10)
_TABLE = get_snapshot()  # now, so that no question waits for it
_COLUMNS = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cache_write": "cache_write_mtok",
    "cache_read": "cache_read_mtok",
    "searches": "web_searches_kcount",
}


def cost_of(model: str, usage: Usage) -> float:
    prices = next(prices for start, prices in tiers_of(model) if usage.prompt > start or not start)
    return (
        usage.input * prices.input
        + usage.output * prices.output
        + usage.cache_write * prices.cache_write
        + usage.cache_read * prices.cache_read
    ) / 1e6 + usage.searches * prices.searches / 1e3


@cache
def tiers_of(model: str) -> list[tuple[int, Prices]]:
    """Prices by the prompt size above which they apply to the whole request, largest first."""
    try:
        _, info = _TABLE.find_provider_model(model, None, "anthropic", None)
    except LookupError:
        return [(0, UNKNOWN)]
    table = vars(info.get_prices(datetime.now(UTC)))
    row = {name: table.get(column) or Decimal(getattr(UNKNOWN, name)) for name, column in _COLUMNS.items()}
    starts = {tier.start for price in row.values() if isinstance(price, TieredPrices) for tier in price.tiers}
    return [
        (start, Prices(**{name: _price_from(start, price) for name, price in row.items()}))
        for start in sorted({0, *starts}, reverse=True)
    ]


def _price_from(start: int, price: Decimal | TieredPrices) -> float:
    if not isinstance(price, TieredPrices):
        return float(price)
    return float([price.base, *(tier.price for tier in price.tiers if tier.start <= start)][-1])
