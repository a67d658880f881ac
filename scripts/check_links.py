#!/usr/bin/env python3
"""Checks that each relative link in the Markdown files named leads to a file, and to a heading."""

import pathlib
import re
import sys
from collections.abc import Iterator


def prose_of(page: pathlib.Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors_of(page: pathlib.Path) -> set[str]:
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: pathlib.Path) -> Iterator[str]:
    text = re.sub(r"`[^`]*`", "", prose_of(page))
    for link in re.findall(r'(?:\]\(|<img src=")(?!https?:)([^)"\s]+)', text):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield f"{page}: {link} leads nowhere"


if __name__ == "__main__":
    faults = [fault for name in sys.argv[1:] for fault in broken_links(pathlib.Path(name))]
    sys.exit("\n".join(faults) or None)
