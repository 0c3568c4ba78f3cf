"""A field of a frozen dataclass whose value can be left to compute when it is first read."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, cast

Value = TypeVar("Value")


def later(compute: Callable[[], Value]) -> Value:
    """Stands in for the result in a field that is `deferrable`."""
    return cast(Value, _Pending(compute))


def deferrable() -> Any:
    """Declares such a field. Its default is None."""
    return _Field()


class _Pending:
    def __init__(self, compute: Callable[[], Any]) -> None:
        self._compute = compute

    @cached_property
    def value(self) -> Any:
        return self._compute()

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the result, and never the data that it comes from."""
        return _itself, (self.value,)


def _itself(value: Value) -> Value:
    return value


class _Field:
    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, instance: object, value: Any) -> None:
        vars(instance)[self._name] = value

    def __get__(self, instance: object, owner: type) -> Any:
        value = None if instance is None else vars(instance)[self._name]
        if isinstance(value, _Pending):
            self.__set__(instance, value := value.value)
        return value
