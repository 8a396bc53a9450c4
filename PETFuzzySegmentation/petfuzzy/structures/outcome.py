"""What an export tells the user."""

from dataclasses import dataclass

NOTABLE_CHANGE = 0.1


@dataclass(frozen=True)
class RoiCheck:
    name: str  # as written
    volume_before_ml: float  # of the lesion
    volume_after_ml: float  # read back from the file: each slice's area times its thickness
    slices: int

    @property
    def change(self) -> float:
        return self.volume_after_ml / self.volume_before_ml - 1


@dataclass(frozen=True)
class ExportCheck:
    """The result of reading an export back."""

    rois: tuple[RoiCheck, ...]
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, rois: list[RoiCheck], notes: list[str]) -> "ExportCheck":
        coarse = [
            f"{roi.name}: the volume changes by {roi.change:+.0%}, because the slices are coarse for this shape."
            for roi in rois
            if abs(roi.change) > NOTABLE_CHANGE
        ]
        return cls(tuple(rois), (*notes, *coarse))

    def lines(self) -> list[str]:
        """A line for each ROI, then the notes."""
        return [
            f"{roi.name}: {roi.volume_before_ml:.2f} ml before, {roi.volume_after_ml:.2f} ml read back "
            f"({roi.change:+.1%}) on {roi.slices} {'slice' if roi.slices == 1 else 'slices'}"
            for roi in self.rois
        ] + list(self.notes)
