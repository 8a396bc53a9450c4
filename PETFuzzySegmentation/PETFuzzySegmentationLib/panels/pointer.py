"""The left mouse button in the slice views, while a tool is on."""

from collections.abc import Callable
from functools import partial
from typing import Any

import qt
import slicer
from vtkmodules.vtkCommonCore import vtkCommand

# Gets the positions (RAS) from press to release, and the slice composite node of the view.
Handler = Callable[[list[tuple[float, ...]], Any], None]

_EVENTS = (
    vtkCommand.LeftButtonPressEvent,
    vtkCommand.LeftButtonDoubleClickEvent,  # would maximise the view
    vtkCommand.MouseMoveEvent,
    vtkCommand.LeftButtonReleaseEvent,
)


class Pointer:
    """At most one tool is on: the one whose checkable button is down."""

    def __init__(self) -> None:
        self._button: Any = None
        self._handler: Handler | None = None
        self._observed: list[tuple[Any, list[int]]] = []
        self._path: list[tuple[float, ...]] = []

    def addTool(self, button: Any, handler: Handler) -> None:
        button.connect("toggled(bool)", partial(self._onToggled, button, handler))

    def stop(self) -> None:
        if self._button:
            self._button.checked = False

    def _onToggled(self, button: Any, handler: Handler, isOn: bool) -> None:
        layouts = slicer.app.layoutManager()
        if isOn:
            self.stop()
            self._button, self._handler = button, handler
            slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
            layouts.connect("layoutChanged(int)", self._observeViews)
        elif button is self._button:
            self._button = self._handler = None
            layouts.disconnect("layoutChanged(int)", self._observeViews)
        self._observeViews()

    def _observeViews(self, *_: Any) -> None:
        for view, tags in self._observed:
            view.unsetViewCursor()
            for tag in tags:
                view.interactor().RemoveObserver(tag)
        self._observed, self._path = [], []
        layouts = slicer.app.layoutManager()
        for widget in map(layouts.sliceWidget, layouts.sliceViewNames() if self._button else ()):
            view, tags = widget.sliceView(), []
            view.setViewCursor(qt.QCursor(qt.Qt.CrossCursor))
            for number, event in enumerate(_EVENTS):
                onEvent = partial(self._onEvent, widget, event, tags, number)
                tags.append(view.interactor().AddObserver(event, onEvent, 1.0))
            self._observed.append((view, tags))

    def _onEvent(self, widget: Any, event: int, tags: list[int], number: int, interactor: Any, _: str) -> None:
        isForSlicer = interactor.GetShiftKey() or interactor.GetControlKey()  # which pan and turn the view
        if not self._path and (isForSlicer or event in (vtkCommand.MouseMoveEvent, vtkCommand.LeftButtonReleaseEvent)):
            return
        interactor.GetCommand(tags[number]).AbortFlagOn()
        position = widget.mrmlSliceNode().GetXYToRAS().MultiplyPoint((*interactor.GetEventPosition(), 0, 1))[:3]
        if event == vtkCommand.LeftButtonPressEvent:
            self._path = [position]
        elif event == vtkCommand.MouseMoveEvent:
            self._path.append(position)
        elif event == vtkCommand.LeftButtonReleaseEvent and self._handler:
            # After VTK has finished with the event, since the handler may open a dialog or end the tool.
            qt.QTimer.singleShot(0, partial(self._handler, self._path, widget.mrmlSliceCompositeNode()))
            self._path = []
