"""Stores, their changelogs, timers and stream time."""
