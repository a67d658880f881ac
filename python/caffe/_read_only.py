"""A protobuf message that can be read like any other, and refuses every change."""

import copy
from collections.abc import Iterator, MutableSequence
from typing import Any, NoReturn

from google.protobuf.message import Message

_CHANGING_METHODS = frozenset(
    {"Clear", "ClearField", "CopyFrom", "MergeFrom", "MergeFromString", "ParseFromString"}
    | {
        "SetInParent",
        "add",
        "append",
        "clear",
        "extend",
        "insert",
        "pop",
        "remove",
        "reverse",
        "sort",
    }
)


class ReadOnly:
    """Stands for a message or a repeated field. A change raises AttributeError with `refusal`.

    `copy.copy` gives the real thing, which is free to change.
    """

    __slots__ = ("_refusal", "_target")

    def __init__(self, target: Any, refusal: str) -> None:
        object.__setattr__(self, "_target", target)
        object.__setattr__(self, "_refusal", refusal)

    def _guarded(self, value: Any) -> Any:
        can_change = isinstance(value, Message | MutableSequence)
        return ReadOnly(value, self._refusal) if can_change else value

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise AttributeError(self._refusal)

    __setattr__ = __delattr__ = __setitem__ = __delitem__ = _refuse

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._target)

    def __getattr__(self, name: str) -> Any:
        if name in _CHANGING_METHODS:
            return self._refuse
        return self._guarded(getattr(self._target, name))

    def __getitem__(self, index: int | slice) -> Any:
        return self._guarded(self._target[index])

    def __iter__(self) -> Iterator[Any]:
        return map(self._guarded, self._target)

    def __len__(self) -> int:
        return len(self._target)

    def __bool__(self) -> bool:
        return bool(self._target)

    def __eq__(self, other: object) -> bool:
        return bool(self._target == (other._target if type(other) is ReadOnly else other))

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return repr(self._target)

    def __copy__(self) -> Any:
        return copy.deepcopy(self._target)

    def __deepcopy__(self, _memo: object) -> Any:
        return self.__copy__()
