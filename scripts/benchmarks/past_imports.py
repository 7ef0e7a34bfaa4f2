"""Runs a script, and then prints the seconds that it took once its imports were done.

Usage: past_imports.py SCRIPT [ARGUMENT ...]. That is its time in a notebook.
"""

import ast
import runpy
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    sys.argv.pop(0)
    script = Path(sys.argv[0])
    sys.path[0] = str(script.parent)
    for statement in ast.parse(script.read_bytes()).body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            exec(ast.unparse(statement), {})
    began = time.perf_counter()
    runpy.run_path(str(script), run_name="__main__")
    print(time.perf_counter() - began)
