#!/usr/bin/env python3
"""Checks what kernels restate of the host's types. Prints each mismatch, and fails if there is any.

The host's side is the C++ of the kernel's family of ops, and of the floors below ops.

- A struct that a kernel takes by value, or whose comment says "The host's", needs a twin there:
  fields of the same names and types, in the same order. Reals that come first, and that the host
  adds one by one, may instead be counted by the twin's kLeadingReals.
- Constants whose names end in those of an enum's enumerators need their values. Those whose comment
  says "The host's" need such an enum, or such constants.
"""

import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent / "src" / "caffe"
SCALARS = {"index_t": "int", "std::int32_t": "int", "std::uint32_t": "uint", "T": "real"}
COMMENT = r"^((?://.*\n)*)"

Files = tuple[Path, ...]  # A name means its first definition in them.
Layout = list[tuple[str, str]]  # The path and the type of each scalar.
Constants = dict[str, int]


@cache
def code_of(path: Path) -> str:
    return re.sub(r"//.*", "", path.read_text())


def search(pattern: str, files: Files) -> re.Match[str] | None:
    return next(filter(None, (re.search(pattern, code_of(path)) for path in files)), None)


def with_includes(path: Path) -> Files:
    included = re.findall(r'#include "(.+)"', code_of(path))
    return (path, *(file for name in included for file in with_includes(ROOT / name)))


@cache
def host_files(family: Path) -> Files:
    folders = (family, ROOT / "core", ROOT / "runtime", ROOT / "base")
    return tuple(path for folder in folders for path in sorted(folder.rglob("*.[ch]pp")))


def rest_of_block(code: str) -> str:
    """Up to the first brace that closes nothing, with a ";" for each block on the way."""
    depth, rest = 1, ""
    for brace in re.finditer(r"([^{}]*)([{}])", code):
        rest += brace[1] + ";" if depth == 1 else ""
        depth += 1 if brace[2] == "{" else -1
        if depth == 0:
            break
    return rest


@cache
def structs_in(path: Path) -> dict[str, str]:
    code = code_of(path)
    found = re.finditer(r"typedef struct \{([^}]*)\} (\w+);|struct (\w+) \{", code)
    return {it[2] or it[3]: it[1] or rest_of_block(code[it.end() :]) for it in found}


def fields_of(body: str) -> Iterator[tuple[str, str, str]]:
    """The type and the name of each, and the length of one that is an array."""
    for statement in re.sub(r"=[^,;]*", "", body).split(";"):
        declaration = " ".join(statement.split())
        pattern = r"(?!static|struct)(std::array<(.+), (\w+)>|[\w:<>]+) ([\w\[\], ]+)"
        if found := re.fullmatch(pattern, declaration):
            for declarator in found[4].split(","):
                name, _, length = declarator.strip(" ]").partition("[")
                yield found[2] or found[1], name, found[3] or length


def layout_of_array(element: str, length: str, files: Files) -> Layout:
    if constant := search(rf"(?:#define {length} |\b{length} = )(\d+)", files):
        length = constant[1]
    return [(f"[{length}]{path}", kind) for path, kind in layout_of(element, files)]


def layout_of(name: str, files: Files) -> Layout:
    for path in files:
        if name not in structs_in(path):
            continue
        layout: Layout = []
        scope = (path, *files)
        for kind, field, length in fields_of(structs_in(path)[name]):
            parts = layout_of_array(kind, length, scope) if length else layout_of(kind, scope)
            layout += [(f".{field}{rest}", scalar) for rest, scalar in parts]
        return layout
    if name in SCALARS or name in ("int", "uint", "float", "real"):
        return [("", SCALARS.get(name, name))]
    if alias := search(rf"using {name.partition('<')[0]} = std::array<(\w+), (\w+)>", files):
        return layout_of_array(alias[1], alias[2], files)
    return [("", "int" if search(rf"enum class {name} : std::int32_t", files) else name)]


def leading_reals_of(body: str) -> int:
    stated = re.search(r"kLeadingReals = (\d+)", body)
    return int(stated[1]) if stated else 0


def is_twin(name: str, body: str, layout: Layout, files: Files) -> bool:
    reals = leading_reals_of(body)
    if reals >= len(layout) or any(kind != "real" for _, kind in layout[:reals]):
        return False
    first_field = re.split(r"\W", layout[reals][0])[1]
    has_it = any(field == first_field for _, field, _ in fields_of(body))
    return has_it and layout_of(name, files) == layout[reals:]


def has_twin(layout: Layout, host: Files) -> bool:
    return any(
        is_twin(name, body, layout, (path, *host))
        for path in host
        for name, body in structs_in(path).items()
    )


def structs_passed_by_value(files: Files) -> Iterator[tuple[Path, str]]:
    """For a program with its includes. A macro that is named PARAMETERS may hold some."""
    signature = r"(?:kernel|_KERNEL)\b[^{;]*\{|#define \w*PARAMETERS(?:.*\\\n)*.*"
    parameters = "\n".join(text for path in files for text in re.findall(signature, code_of(path)))
    for name in re.findall(r"\b(\w+_t) [\w#]+\s*[,)\n]", parameters):
        yield from [(path, name) for path in files if name in structs_in(path)][:1]


def enumerators_of(text: str) -> Constants:
    """Of the body of an enum, or of a run of #defines."""
    values: Constants = {}
    value = -1
    for name, stated in re.findall(r"(\w+)(?: =)? *(\d*)", text.replace("#define", "")):
        value = int(stated) if stated else value + 1
        values[name] = value
    return values


@cache
def enums_in(path: Path) -> list[Constants]:
    return [enumerators_of(it) for it in re.findall(r"enum class [^{;]*\{([^}]*)", code_of(path))]


def integers_in(path: Path) -> Constants:
    return {name: int(it) for name, it in re.findall(r"\b(k\w+) = (\d+);", code_of(path))}


def as_host_has_them(constants: Constants, enum: Constants) -> Constants | None:
    """None unless each name ends in that of another enumerator, as POOL_MAX does in kMax."""
    values: Constants = {}
    unused = set(enum)
    for name in constants:
        ends = [it for it in unused if name.replace("_", "").endswith(it[1:].upper())]
        if not ends:
            return None
        twin = max(ends, key=len)
        unused.remove(twin)
        values[name] = enum[twin]
    return values


def wrong_constants(path: Path, host: Files) -> Iterator[str]:
    runs = COMMENT + r"(?:enum \{([^}]*)\}|((?:#define \w+ \d+(?: *//.*)?\n){2,}))"
    for comment, enumerated, defined in re.findall(runs, path.read_text(), re.MULTILINE):
        constants = enumerators_of(re.sub(r"//.*", "", enumerated or defined))
        is_marked = "The host's" in comment
        enums = [enum for file in host for enum in enums_in(file)]
        enums += [integers_in(file) for file in host if is_marked]
        twins = [twin for enum in enums if (twin := as_host_has_them(constants, enum))]
        if (twins or is_marked) and constants not in twins:
            yield f"the constants are {constants}, but the host has {twins or 'none like them'}"


def wrong_structs(path: Path, passed: set[tuple[Path, str]], host: Files) -> Iterator[str]:
    definitions = COMMENT + r"typedef struct \{[^}]*\} (\w+);"
    for comment, name in re.findall(definitions, path.read_text(), re.MULTILINE):
        if (path, name) not in passed and "The host's" not in comment:
            continue
        layout = layout_of(name, (*with_includes(path), ROOT / "runtime/prelude.clh"))
        if not has_twin(layout, host):
            yield f"no struct of the host has the fields of {name}"


def main() -> int:
    programs = [with_includes(path) for path in ROOT.rglob("*.cl")]
    passed = {struct for files in programs for struct in structs_passed_by_value(files)}
    status = 0
    for path in sorted(ROOT.rglob("*.cl*")):
        parts = path.relative_to(ROOT).parts
        host = host_files(ROOT.joinpath(*parts[: 2 if parts[0] == "ops" else 1]))
        for mismatch in (*wrong_structs(path, passed, host), *wrong_constants(path, host)):
            print(f"{path}: {mismatch}")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
