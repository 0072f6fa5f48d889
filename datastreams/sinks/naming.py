"""Writes a value as the text that names it outside: in a URL, as a file or as a document's id."""

import msgspec


def as_text(value: object) -> str:
    """Spell it as JSON would, without quotes. A key of one column, `{"id": 7}`, is just `7`."""
    plain = msgspec.to_builtins(value, order="deterministic")
    if isinstance(plain, dict) and len(plain) == 1:
        [plain] = plain.values()
    return plain if isinstance(plain, str) else msgspec.json.encode(plain).decode()
