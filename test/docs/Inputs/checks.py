"""Turns the manual's IR into FileCheck lines: checks.py PAGE.

A block that opens with "```mlir PHASE" gives the checks with the prefix PHASE. In it, `…` stands
for any text, and a value's name for whatever value first stood in that place.
"""

import re
import sys
from pathlib import Path


def print_checks(phase, lines):
    named = set()

    def capture(match):
        is_new = match[1] not in named
        named.add(match[1])
        return f"[[{match[1]}:%[a-z0-9_]+]]" if is_new else f"[[{match[1]}]]"

    for line in filter(str.strip, lines):
        line = line.replace("[%", "{{\\[}}%").replace("…", "{{.*}}")
        print(f"{phase}:", re.sub(r"%(\w+)", capture, line))


page = Path(sys.argv[1]).read_text(encoding="utf-8")
for phase, block in re.findall(r"(?ms)^```mlir (\w+)\n(.*?)^```", page):
    print_checks(phase, block.splitlines())
