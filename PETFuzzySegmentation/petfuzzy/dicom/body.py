"""The body sizes that uptake is normalised by. Weight is in kg, height in cm, and sex is M, F or O."""

from collections.abc import Callable

_Formula = Callable[[float, float], float]

# DICOM's SUVType: the formula's name, and the mass in kg for men and for women.
MASSES: dict[str, tuple[str, _Formula, _Formula]] = {
    "LBM": ("James, 120", lambda w, h: 1.10 * w - 120 * (w / h) ** 2, lambda w, h: _james_female(w, h)),
    "LBMJAMES128": ("James, 128", lambda w, h: 1.10 * w - 128 * (w / h) ** 2, lambda w, h: _james_female(w, h)),
    "LBMJANMA": (
        "Janmahasatian",
        lambda w, h: 9270 * w / (6680 + 216 * _bmi(w, h)),
        lambda w, h: 9270 * w / (8780 + 244 * _bmi(w, h)),
    ),
    "IBW": ("ideal body weight", lambda w, h: 48 + 1.06 * (h - 152), lambda w, h: 45.5 + 0.91 * (h - 152)),
}
# James's formulas fall again at high weights; this one does not.
LEAN_MASS = "LBMJANMA"


def mass_kg(formula: str, weight: float, height: float, sex: str) -> float:
    _, for_men, for_women = MASSES[formula]
    male, female = for_men(weight, height), for_women(weight, height)
    return {"M": male, "F": female, "O": (male + female) / 2}[sex]


def surface_m2(weight: float, height: float) -> float:
    """Du Bois's body surface area."""
    return 0.007184 * height**0.725 * weight**0.425


def _james_female(weight: float, height: float) -> float:
    return 1.07 * weight - 148 * (weight / height) ** 2


def _bmi(weight: float, height: float) -> float:
    return weight / (height / 100) ** 2
