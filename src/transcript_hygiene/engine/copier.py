"""Deep copies of a growing list. Each replay hands out its own, so this is most of what a step costs."""

from typing import Any


class Copier:
    """Notes once where each dict and list sits, so that copying need not look at any other value."""

    def __init__(self) -> None:
        self._items: list[Any] = []
        self._containers: list[Any] = []
        self._holders: list[int] = []  # for each, its holder's place among the copies; 0 is the list itself
        self._keys: list[Any] = []

    def extend(self, items: list[Any]) -> None:
        for item in items:
            self._note(item, 0, len(self._items))
            self._items.append(item)

    def truncate(self, length: int) -> None:
        """Keep the first items only."""
        while len(self._items) > length:
            item = self._items.pop()
            if isinstance(item, (dict, list)):
                while self._holders[-1] != 0:
                    self._forget_last()
                self._forget_last()

    def _forget_last(self) -> None:
        self._containers.pop()
        self._holders.pop()
        self._keys.pop()

    def __len__(self) -> int:
        return len(self._items)

    def _note(self, value: object, holder: int, key: object) -> None:
        if not isinstance(value, (dict, list)):
            return
        self._containers.append(value)
        self._holders.append(holder)
        self._keys.append(key)
        place = len(self._containers)
        for inner_key, item in value.items() if isinstance(value, dict) else enumerate(value):
            self._note(item, place, inner_key)

    def copy(self) -> list[Any]:
        items = self._items.copy()
        copies: list[object] = [items]
        for n, container in enumerate(self._containers):
            copy = container.copy() if isinstance(container, dict) else list(container)
            parent: Any = copies[self._holders[n]]
            parent[self._keys[n]] = copy
            copies.append(copy)
        return items
