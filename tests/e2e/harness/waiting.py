import time


def wait_for(condition, timeout=30, what=None):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what() if what else condition}"
        time.sleep(0.05)
    return value
