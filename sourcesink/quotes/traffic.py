import random
from datetime import UTC, datetime

from sourcesink.quotes.streams import quotes

#: Made-up symbols, and the price that each has wandered to.
MIDS = {"FERN": 42.0, "MOSS": 118.5, "PALM": 7.25}


def step(url: str) -> None:
    """Publish one quote for each symbol."""
    now = datetime.now(UTC)
    for number, symbol in enumerate(MIDS):
        mid = MIDS[symbol] = round(MIDS[symbol] * random.lognormvariate(0, 0.002), 4)
        quote = {
            "symbol": symbol,
            "mid": mid,
            "bid": round(mid * 0.999, 4),
            "ask": round(mid * 1.001, 4),
            "volume": random.randint(1, 50) * 100,
            "volatility": round(random.uniform(0.1, 0.4), 3),
            "time": round(now.timestamp() * 1000),
            "date": now.date(),
        }
        quotes.publish(number, quote)
