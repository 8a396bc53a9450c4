"""What commissioning learnt about one scanner and reconstruction."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .errors import PetFuzzyError
from .image import PetImage


@dataclass(frozen=True)
class ScannerProfile:
    fwhm_mm: float  # the image's whole blur: scanner, filter and voxel
    scanner: Mapping[str, str] = field(default_factory=dict)
    parameters: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # method → its fitted constants

    def require_match(self, pet: PetImage) -> None:
        if dict(self.scanner) != dict(pet.scanner):
            raise PetFuzzyError("The profile belongs to another scanner or reconstruction.")
