"""Runs a script inside the Slicer application that the variable SLICER names."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

MODULE = Path(__file__).parents[2] / "PETFuzzySegmentation"
_OUR_TRACEBACK = re.compile(r'File ".*petfuzzy.*", line', re.IGNORECASE)

# Slicer stays open after a script has failed, so the script is wrapped.
_WRAPPER = """
import json, pathlib, runpy, traceback
import slicer
try:
    result = runpy.run_path({script!r})["main"](*{arguments!r})
    pathlib.Path({result!r}).write_text(json.dumps(result))
except BaseException:
    traceback.print_exc()
slicer.mrmlScene.Clear()
slicer.app.exit(0)
"""


def run_in_slicer(script, *arguments, module=MODULE, timeout=1200):
    """Return what the script's `main` returns, with `module` (or none) loaded and the user's settings unread."""
    with tempfile.TemporaryDirectory() as scratch:
        wrapper, result = Path(scratch, "wrapper.py"), Path(scratch, "result.json")
        text = _WRAPPER.format(script=str(script), arguments=arguments, result=str(result))
        wrapper.write_text(text, encoding="utf-8")
        command = [os.environ["SLICER"], "--no-splash", "--disable-settings", "--ignore-slicerrc"]
        command += ["--additional-module-paths", module] if module else []
        run = subprocess.run(
            [*command, "--python-script", wrapper],
            cwd=scratch,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
        )
        if run.returncode or not result.exists() or _OUR_TRACEBACK.search(run.stdout):
            raise RuntimeError(f"Slicer ended with status {run.returncode}:\n{run.stdout}")
        return json.loads(result.read_text())
