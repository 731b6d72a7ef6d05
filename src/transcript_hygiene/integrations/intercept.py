"""Puts our code around the methods of one object, in a way that its copies inherit."""

from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any

# Called with the object, the method that it stands in for, and that method's arguments.
Wrapper = Callable[..., Any]

_MARK = "_transcript_hygiene"


def is_intercepted(client: Any) -> bool:
    return _MARK in vars(client)


def intercept(client: Any, wrappers: dict[str, Wrapper], shadowed: dict[str, Any] | None = None) -> Any:
    """Wrap these methods on the object itself, so that its type stays. Doing it twice changes nothing.

    A wrapper is bound to its object. In a plain copy it would still send through the original, with the original's
    key, so the object also gets a `__reduce_ex__`, which `copy` asks, that binds the wrappers anew.
    """
    attributes = vars(client)
    if _MARK in attributes:
        return client
    if shadowed is None:  # what others have put on the object stays under our wrappers
        shadowed = {name: attributes[name] for name in wrappers if name in attributes}
    for name, wrapper in wrappers.items():
        attributes[name] = partial(_call, client, name, wrapper, shadowed.get(name))
        update_wrapper(attributes[name], getattr(type(client), name))
    attributes["__reduce_ex__"] = partial(_reduce, client, wrappers, shadowed)
    attributes[_MARK] = True
    return client


def _call(client: Any, name: str, wrapper: Wrapper, shadowed: Any, /, *arguments: Any, **keywords: Any) -> Any:
    method = shadowed or getattr(type(client), name).__get__(client)
    return wrapper(client, method, *arguments, **keywords)


def _reduce(client: Any, wrappers: dict[str, Wrapper], shadowed: dict[str, Any], protocol: int) -> tuple[Any, ...]:
    ours = {*wrappers, "__reduce_ex__"}
    state = {name: value for name, value in vars(client).items() if name not in ours}
    return _blank, (type(client), wrappers, shadowed), state


def _blank(kind: type, wrappers: dict[str, Wrapper], shadowed: dict[str, Any]) -> Any:
    return intercept(object.__new__(kind), wrappers, shadowed)
