"""The registry that feeds the API, the command line, the panel and the manual."""

from ..errors import PetFuzzyError
from . import fuzzy, refined, thresholds
from .base import Method

DEFAULT_METHOD = refined.METHOD.name

METHODS: dict[str, Method] = {
    method.name: method
    for method in (
        refined.METHOD,
        *fuzzy.METHODS,
        *thresholds.METHODS,
    )
}


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise PetFuzzyError(f"There is no method '{name}'. Choose from: {', '.join(METHODS)}.")
    return METHODS[name]
