"""Checks of users' input. Each error gives what was expected and what came.

They raise ValueError even for a wrong type, because Stable-Baselines3 swallows a TypeError
that comes from an environment's constructor.
"""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Seed = int | np.random.Generator | None  # A generator is drawn from, and so goes on.


def require(holds: Any, name: str, expected: str, actual: Any) -> None:
    """Raise a ValueError unless `holds`."""
    if not holds:
        raise ValueError(f"{name}: expected {expected}, got {actual!r}")


def require_count(name: str, value: Any, least: int = 1) -> None:
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    require(whole and value >= least, name, f"a whole number of at least {least}", value)


def require_number(name: str, value: Any, least: float = 0.0, most: float = math.inf) -> None:
    span = f"of at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
    finite = isinstance(value, Real) and math.isfinite(value)
    require(finite and least <= value <= most, name, f"a finite number {span}", value)


def require_positive(name: str, value: Any, most: float = math.inf) -> None:
    require_number(name, value, most=most)
    require(value > 0, name, "a number above 0", value)


def require_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    require(value in list(choices), name, "one of " + ", ".join(map(repr, choices)), value)


def as_numbers(name: str, values: Any, dtype: DTypeLike = np.float32) -> Array:
    """Return `values` as an array, and recognise the usual mistakes."""
    if isinstance(values, tuple) and values and isinstance(values[-1], dict):
        raise ValueError(
            f"{name}: expected an array, got a tuple that ends with an info dict. Unpack it "
            "first: `observation, info = env.reset()`"
        )
    if values is None:  # NumPy would read it as NaN.
        raise ValueError(f"{name}: expected an array of numbers, got None")
    try:
        return np.asarray(values, dtype=dtype)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name}: expected an array of numbers, got {type(values).__name__} ({error})"
        ) from None


def as_levels(name: str, given: Any, most: float = math.inf) -> tuple[float, ...]:
    """Check a setting that lists the sizes that a condition can take."""
    levels = tuple(as_numbers(name, given, np.float64).ravel().tolist())
    require(levels, name, "at least one value", given)
    for level in levels:
        require_number(name, level, most=most)
    return levels


def require_finite(name: str, values: Array, *, allow_missing: bool = False) -> None:
    """Refuse infinities, and NaN unless it may stand for a missing value."""
    bad = np.isinf(values) if allow_missing else ~np.isfinite(values)
    if np.count_nonzero(bad):  # On one observation, faster than any().
        where = tuple(np.argwhere(bad)[0].tolist())
        raise ValueError(f"{name}: expected finite numbers, got {values[where]} at index {where}")


def as_shaped(name: str, values: Any, *shapes: tuple[Any, ...], dtype: DTypeLike = float) -> Array:
    """Return finite numbers in one of `shapes`, such as ("trials", 2) or (..., "units").

    A word stands for any size but 0, and a leading `...` for any number of axes.
    """
    values = as_numbers(name, values, dtype)
    if not any((values.size or 0 in shape) and _fits(values.shape, shape) for shape in shapes):
        expected = " or ".join(map(_spelt, shapes))
        require(False, name, f"shape {expected}", values.shape)
    require_finite(name, values)
    return values


def _fits(actual: tuple[int, ...], shape: tuple[Any, ...]) -> bool:
    if shape[:1] == (...,):
        actual, shape = actual[1 - len(shape) :], shape[1:]
    sizes = zip(actual, shape, strict=False)
    return len(actual) == len(shape) and all(isinstance(s, str) or s == a for a, s in sizes)


def _spelt(shape: tuple[Any, ...]) -> str:
    sizes = ["..." if size is ... else str(size) for size in shape]
    return f"({', '.join(sizes)}{',' * (len(sizes) == 1)})"
