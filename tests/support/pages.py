"""The examples in the README and the documentation."""

import re

from support.daemon import REPOSITORY


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (REPOSITORY / page).read_text(), flags=re.DOTALL | re.MULTILINE)


def c_programs(page):
    """Each whole program, with the line that its comment says it prints."""
    sources = [block for block in blocks(page, "c") if "int main" in block]
    assert sources
    return [(source, re.search(r"printf.*/\* (.*) \*/", source)[1] + "\n") for source in sources]


def shell_examples(page):
    """Each command, with what the page shows below it."""
    examples = blocks(page, "console")
    assert examples
    return [example.removeprefix("$ ").split("\n", 1) for example in examples]
