"""Sets the engine of a prototxt's convolutions."""

import re

TOKEN = re.compile(r"""#[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[{}]|[^\s{}:,;"'#]+""")


def with_engine(text, engine):
    """Set `engine` in every Convolution layer of a prototxt. Returns (text, layers changed)."""
    tokens = [m for m in TOKEN.finditer(text) if not m.group().startswith("#")]
    edits, stack = [], [{"name": ""}]
    for previous, token in zip(tokens, tokens[1:]):
        word, block = token.group(), stack[-1]
        if word == "{":
            stack.append({"name": previous.group(), "body": token.end()})
        elif word == "}":
            stack.pop()
            if block["name"] == "convolution_param":
                stack[-1]["edit"] = block.get("engine", (block["body"], block["body"]))
            elif block.get("type") in ("Convolution", "CONVOLUTION") and "edit" in block:
                edits.append(block["edit"])
        elif previous.group() == "type":
            block["type"] = word.strip("\"'")
        elif previous.group() == "engine":
            block["engine"] = (previous.start(), token.end())
    for start, end in reversed(edits):
        text = f"{text[:start]} engine: {engine}{text[end:]}"
    return text, len(edits)
