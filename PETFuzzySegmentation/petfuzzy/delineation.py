"""From a click to a lesion."""

from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from typing import Any

from . import progress
from .errors import PetFuzzyError
from .guidance import Guidance, as_points
from .image import PetImage
from .lesion import PALETTE, Lesion
from .methods import DEFAULT_METHOD, method_named
from .provenance import Doubt, Provenance
from .steps.fit import Fit
from .steps.search import find_region


def fit(pet: PetImage, seed: Sequence[float], method: str = DEFAULT_METHOD, **settings: Any) -> Fit:
    """Run a method on the uptake at `seed` (LPS mm). `settings` are `Guidance` and the method's own parameters."""
    chosen = method_named(method)
    guidance = Guidance(**{f.name: settings.pop(f.name) for f in fields(Guidance) if f.name in settings})
    if guidance.profile:
        guidance.profile.require_match(pet)
        settings = {**guidance.profile.parameters.get(method, {}), **settings}
    parameters = chosen.make_parameters(**settings)
    if reason := chosen.why_unavailable(pet, guidance):
        raise PetFuzzyError(reason)
    clicks = as_points(seed, "seed")
    if len(clicks) != 1:
        raise PetFuzzyError("The seed must be one point: x, y, z in LPS mm.")
    result = chosen.run(find_region(pet, clicks[0], guidance), parameters)
    doubts = result.doubts
    if chosen.fitted_for_fdg and pet.tracer not in (None, "FDG"):
        doubts += (Doubt("tracer", f"The method's constants were fitted for FDG, but the tracer is {pet.tracer}."),)
    made = Provenance(method, clicks[0], guidance.settings() | asdict(parameters), guidance.inputs(), result.findings)
    return replace(result, provenance=made, doubts=doubts)


def delineate(
    pet: PetImage,
    seed: Sequence[float],
    method: str = DEFAULT_METHOD,
    *,
    name: str = "GTV1",
    tightness: float = 0.0,
    core: bool | None = None,
    **settings: Any,
) -> Lesion:
    """Outline the lesion at `seed` (LPS mm): `fit(...).lesion(...)` in one call."""
    return fit(pet, seed, method, **settings).lesion(tightness, core, name=name)


def delineate_all(
    pet: PetImage,
    seeds: Sequence[Sequence[float]],
    method: str = DEFAULT_METHOD,
    *,
    names: Sequence[str | None] = (),
    **settings: Any,
) -> list[Lesion]:
    """One lesion for each seed, named GTV1, GTV2 ... by default. Clicks in one region split it between them."""
    lesions = []
    for number, seed in enumerate(progress.track(seeds, "Outlining lesions")):
        name = (names[number] if number < len(names) else None) or f"GTV{number + 1}"
        lesion = delineate(pet, seed, method, name=name, **settings)
        lesions.append(replace(lesion, color=PALETTE[number % len(PALETTE)]))
    return lesions
