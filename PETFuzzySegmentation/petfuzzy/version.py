"""The product's version, which every stored contour and report records."""

__version__ = "0.1.0"
