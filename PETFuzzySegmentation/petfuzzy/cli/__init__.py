"""The command line. Each command is a module with `add_arguments(parser)` and `run(args) -> exit status`."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from ..errors import PetFuzzyError
from ..version import __version__

# command: (module, summary). Only the chosen command's module is imported, so that --help answers at once.
COMMANDS = {
    "demo": ("demo", "make a synthetic PET/CT study and outline its lesions"),
    "segment": ("segment", "outline and measure lesions from clicks, and export them"),
    "methods": ("methods", "list the delineation methods and their parameters"),
    "suv": ("suv", "convert a PET series to SUV, showing each input"),
    "export": ("export", "write masks as an RT Structure Set or DICOM SEG on a CT"),
    "import": ("import_", "turn an RT Structure Set into masks"),
    "compare": ("compare", "measure the agreement between two masks or structure sets"),
    "commission": ("commission", "make a scanner profile from a NEMA IQ phantom scan"),
    "batch": ("batch", "outline a cohort that a CSV file lists"),
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # on Windows, a pipe's code page lacks most scripts
    parser = argparse.ArgumentParser(prog="petfuzzy", description="Outline tumours on PET with one click.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    try:
        for name, (module_name, summary) in COMMANDS.items():
            command = commands.add_parser(name, help=summary, description=summary)
            if words[:1] == [name]:
                module = import_module(f".{module_name}", __name__)
                module.add_arguments(command)
                command.set_defaults(run=module.run)
        args = parser.parse_args(words)
        return int(args.run(args))
    except PetFuzzyError as error:
        print(f"petfuzzy: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("petfuzzy: Interrupted.", file=sys.stderr)
        return 130
