"""Reads a voxwarp config for the PyTorch peer. A key that nothing asks for is an error, so the peer
never times a step that differs from the one in the file."""

from collections.abc import Iterable
from pathlib import Path
from typing import NoReturn

import yaml  # type: ignore[import-untyped, unused-ignore]


class ConfigError(Exception):
    pass


class Keys:
    """One map of a config. A getter without a default requires its key; null counts as absent."""

    def __init__(self, values: object, path: str = "") -> None:
        if not isinstance(values, dict):
            raise ConfigError(f"{path or 'the file'}: expected one map, got {values!r}")
        self._values = {str(key): value for key, value in values.items() if value is not None}
        self._prefix = f"{path}." if path else ""
        self._known: set[str] = set()
        self._sections: list[Keys] = []

    @staticmethod
    def load(file: Path) -> "Keys":
        try:
            return Keys(yaml.safe_load(file.read_bytes()))
        except (OSError, yaml.YAMLError) as error:
            raise ConfigError(f"cannot be read: {error}") from error

    def has(self, key: str) -> bool:
        self._known.add(key)
        return key in self._values

    def allow(self, *keys: str) -> None:
        self._known.update(keys)

    def reject(self, key: str, expected: str) -> NoReturn:
        got = repr(self._values[key]) if key in self._values else "nothing"
        raise ConfigError(f"{self._prefix}{key}: the peer takes {expected}, and got {got}")

    def section(self, key: str) -> "Keys":
        self._sections.append(Keys(self._get(key, {}), self._prefix + key))
        return self._sections[-1]

    def choice(self, key: str, words: Iterable[str], default: str | None = None) -> str:
        word = str(self._get(key, default)).lower()
        if word not in words:
            self.reject(key, " or ".join(words))
        return word

    def flag(self, key: str, default: bool) -> bool:
        value = self._get(key, default)
        if not isinstance(value, bool):
            self.reject(key, "true or false")
        return value

    def number(self, key: str, default: float) -> float:
        # PyYAML reads 1e-3 as text.
        try:
            return float(str(self._get(key, default)))
        except ValueError:
            self.reject(key, "a number")

    def integer(self, key: str, default: int | None = None, *, least: int) -> int:
        value = self._get(key, default)
        if type(value) is not int or value < least:
            self.reject(key, f"a whole number of at least {least}")
        return value

    def integers(self, key: str, default: list[int] | None = None, *, least: int) -> list[int]:
        values = self._get(key, default)
        if not isinstance(values, list) or not values:
            self.reject(key, "a list of whole numbers")
        if any(type(value) is not int or value < least for value in values):
            self.reject(key, f"whole numbers of at least {least}")
        return values

    def refuse_unread(self) -> None:
        """Here and in every section that was opened from here."""
        for key in self._values:
            if key not in self._known:
                known = ", ".join(sorted(self._known))
                raise ConfigError(
                    f"{self._prefix}{key}: the peer does not implement this key; it takes {known}"
                )
        for section in self._sections:
            section.refuse_unread()

    def _get(self, key: str, default: object) -> object:
        return self._values[key] if self.has(key) else default
