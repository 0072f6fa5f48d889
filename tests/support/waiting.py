import time


def eventually(check, timeout=60):
    """Poll until `check` returns something truthy without an AssertionError, and return that."""
    deadline = time.monotonic() + timeout
    pause = 0.02
    while True:
        last_try = time.monotonic() > deadline
        try:
            if value := check():
                return value
        except AssertionError:
            if last_try:
                raise
        else:
            assert not last_try, f"After {timeout} s, the check still returns {value!r}."
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
