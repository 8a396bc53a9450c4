"""Self-contained, printable HTML reports."""

from .lesions import write_report

__all__ = ["PACKAGES", "write_report"]

# (import name, pip name) of what reports use that Slicer may lack. They are imported only when a page is written.
PACKAGES = (("jinja2", "Jinja2"), ("matplotlib", "matplotlib"), ("contourpy", "contourpy"), ("PIL", "pillow"))
