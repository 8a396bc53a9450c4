"""Methods named in text, with their parameters: "flab, percent-max:percent=50:of=peak"."""

from collections.abc import Iterable

from ..errors import PetFuzzyError


def parse_choices(choices: str | Iterable[str]) -> dict[str, tuple[str, dict[str, str]]]:
    """Each choice as written → (method, parameters), in order and without repeats. Commas separate choices."""
    text = choices if isinstance(choices, str) else ",".join(choices)
    parsed = {}
    for choice in filter(None, "".join(text.split()).split(",")):
        name, *assignments = choice.split(":")
        if not all("=" in assignment for assignment in assignments):
            raise PetFuzzyError(f"Write a method's parameters as {name}:NAME=VALUE, not as '{choice}'.")
        parsed[choice] = name, dict(assignment.split("=", 1) for assignment in assignments)
    return parsed
