"""Choosing a method, with its parameters built from the registry, and drawing strokes for it."""

from collections.abc import Mapping
from dataclasses import Field, fields, replace
from functools import partial
from itertools import groupby
from typing import Any

import qt

from petfuzzy.errors import PetFuzzyError
from petfuzzy.methods import DEFAULT_METHOD, METHODS, method_named
from petfuzzy.methods.base import Method

from ..application.feedback import requireMethods
from ..i18n import tr as _
from .panel import WARNING, Panel, figure, plain, show, silenced

_STROKE_COLORS = {"inside": (60, 230, 90), "outside": (90, 160, 255), "background": (255, 170, 0)}


def byFamily() -> list[tuple[str, list[Method]]]:
    families = list(dict.fromkeys(method.family for method in METHODS.values()))
    ordered = sorted(METHODS.values(), key=lambda method: families.index(method.family))
    return [(family, list(methods)) for family, methods in groupby(ordered, lambda method: method.family)]


class MethodPanel(Panel):
    FORM = "Method"

    def setup(self) -> None:
        ui = self.ui
        self._title = ui.section.text
        self._form = qt.QFormLayout(ui.parameterBox)
        self._form.setContentsMargins(0, 0, 0, 0)
        self._formFor: tuple[str, Mapping[str, Any]] | None = None
        self.controls: dict[str, Any] = {}
        box = ui.methodBox
        box.sizeAdjustPolicy = qt.QComboBox.AdjustToMinimumContentsLengthWithIcon
        box.view().setMinimumWidth(750)
        for family, methods in byFamily():
            box.addItem(family)
            heading = box.model().item(box.count - 1)
            heading.setEnabled(False)
            font = heading.font()
            font.setBold(True)
            heading.setFont(font)
            for method in methods:
                box.addItem(f"   {method.name} – {method.summary}", method.name)
        self.on(box, "activated(int)", lambda: self.session.chooseMethod(box.itemData(box.currentIndex), {}))
        for kind in _STROKE_COLORS:
            self.onPointer(getattr(ui, f"{kind}Button"), partial(self.logic.outliner.strokes.draw, kind))
        self.onClick(ui.clearButton, self.logic.outliner.strokes.clear)
        self.onClick(ui.applyButton, self._apply)

    def leave(self) -> None:
        self.logic.views.remove(*_STROKE_COLORS)

    def refresh(self) -> None:
        ui, strokes = self.ui, self.logic.outliner.strokes
        name, parameters = self.session.method
        method = method_named(name or DEFAULT_METHOD)
        ui.section.text = f"{self._title}: {method.name}"
        reasons = self.logic.whyUnavailable() if self.workspace.scan else {}
        for each in METHODS:
            index = ui.methodBox.findData(each)
            # Not disabled: the user may choose a method first, and then give it what it lacks.
            brush = ui.methodBox.palette.brush(
                qt.QPalette.Disabled if each in reasons else qt.QPalette.Active, qt.QPalette.Text
            )
            ui.methodBox.model().item(index).setForeground(brush)
            ui.methodBox.setItemData(index, plain(reasons.get(each, METHODS[each].summary)), qt.Qt.ToolTipRole)
        ui.methodBox.currentIndex = ui.methodBox.findData(method.name)
        show(ui.summary, method.summary + (f"\n{WARNING}{reasons[method.name]}" if method.name in reasons else ""))
        self._showParameters(method, parameters)
        for kind, color in _STROKE_COLORS.items():
            getattr(ui, f"{kind}Button").enabled = bool(self.workspace.scan)
            self.logic.views.showPoints(kind, strokes.points(kind) if self.workspace.scan else (), color)
        background = strokes.background if self.workspace.scan else None
        text = _("The drawn background is {value}. It is used until you clear it.")
        show(ui.drawn, "" if background is None else text.format(value=figure(background)))
        ui.applyButton.enabled = bool(self.workspace.selected) and method.name not in reasons

    def _showParameters(self, method: Method, given: Mapping[str, Any]) -> None:
        if self._formFor is None or self._formFor[0] != method.name:
            while self._form.rowCount():
                self._form.removeRow(0)
            self.controls = {each.name: self._addControl(each) for each in fields(method.parameters)}
        self._formFor = method.name, given
        profile = self.session.profile
        commissioned = profile.parameters.get(method.name, {}) if profile else {}
        for each in fields(method.parameters):
            value = given.get(each.name, commissioned.get(each.name, each.default))
            control = self.controls[each.name]
            if not control.hasFocus():
                with silenced(control):
                    setattr(control, _property(each), value)

    def _addControl(self, parameter: Field[Any]) -> Any:
        about, default = parameter.metadata, parameter.default
        if isinstance(default, bool):
            control, signal = qt.QCheckBox(), "clicked()"
        elif about["choices"]:
            control, signal = qt.QComboBox(), "activated(int)"
            control.addItems(list(about["choices"]))
        elif isinstance(default, str):
            control, signal = qt.QLineEdit(), "editingFinished()"
        else:
            control, signal = qt.QDoubleSpinBox(), "valueChanged(double)"
            control.keyboardTracking = False
            control.decimals = 0 if isinstance(default, int) else max(2, len(f"{default:f}".rstrip("0").split(".")[1]))
            control.singleStep = 1 if isinstance(default, int) or abs(default) >= 5 else 0.1  # type: ignore[arg-type]
            control.setRange(
                -1e9 if about["low"] is None else about["low"], 1e9 if about["high"] is None else about["high"]
            )
        control.toolTip = plain(about["about"])
        control.connect(signal, lambda *_: self.run(partial(self._setParameter, parameter)))
        self._form.addRow(parameter.name.replace("_", " ").capitalize() + ":", control)
        return control

    def _setParameter(self, parameter: Field[Any]) -> None:
        name, given = self.session.method
        method = method_named(name or DEFAULT_METHOD)
        given = given | {parameter.name: getattr(self.controls[parameter.name], _property(parameter))}
        checked = method.make_parameters(**given)
        self.session.chooseMethod(method.name, {key: getattr(checked, key) for key in given})

    def _apply(self) -> None:
        row, outliner = self.workspace.requireSelected(), self.logic.outliner
        old = outliner.recipe(row.segment.id)
        recipe = replace(outliner.newRecipe(old.seed, old.guidance), core=old.core)
        if not self.workspace.mayDiscardEdits(row):
            raise PetFuzzyError(_("The hand edits were kept."))
        requireMethods([recipe.method])
        outliner.rerun(row.segment.id, recipe)


def _property(parameter: Field[Any]) -> str:
    """Where a parameter's control keeps its value."""
    if isinstance(parameter.default, bool):
        return "checked"
    if isinstance(parameter.default, str):
        return "currentText" if parameter.metadata["choices"] else "text"
    return "value"
