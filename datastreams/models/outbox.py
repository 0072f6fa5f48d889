"""Records published inside a transaction."""
