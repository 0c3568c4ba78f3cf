"""Server-made IDs. They begin with a countdown, because a bucket can list in ascending order only."""

import re
import secrets
import time

_ID = re.compile(r"[0-9a-f]{32}")
_TIME_DIGITS = 14
_LAST_MICROSECOND = int("f" * _TIME_DIGITS, 16)


def new_id() -> str:
    """An ID that sorts before every earlier one."""
    return f"{_LAST_MICROSECOND - time.time_ns() // 1000:0{_TIME_DIGITS}x}{secrets.token_hex(9)}"


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def age(an_id: str) -> float:
    """Seconds since the ID was made."""
    return time.time() - (_LAST_MICROSECOND - int(an_id[:_TIME_DIGITS], 16)) / 1e6
