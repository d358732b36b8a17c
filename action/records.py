"""Keeps the records' text off a page that everyone who can see the repository can read."""

import re

#: The first thing in quotes that is no flag. Whatever follows may be a record's text.
QUOTED = re.compile(r"(?:[^`“]|`--[\w =-]+`)*")
#: The blocks of a Markdown report that hold only names and figures.
FIGURES = (
    *("## ", "- **", "| ", "†", "Against ", "<sub>", "<!--"),
    *(f"**{label}:**" for label in ("Next", "Answers", "Fix", "Moved", "Untested")),
)
#: The blocks that are kept up to where they quote anything.
SHORTENED = ("> **Warning:**", "**Cause (")
#: The lines of the log that only tell of progress.
PROGRESS = (
    "Scoring the ",
    "Generating with the ",
    "Judging",
    "Letting the judge finish",
    "Asking the judge",
    "Hashing ",
    "Downloading ",
    "Subject ",
)
ADVICE = "The records' text is left out. `records: true` shows it, and uploads the evidence."


def without_quotes(message: str) -> str:
    """A message up to where it quotes anything."""
    line = message.partition("\n")[0]
    start = QUOTED.match(line)
    return line if not start or start[0] == line else f"{start[0]}…"


def without_records(report: str) -> str:
    """A Markdown report without its worst records and its notes, and with shorter warnings."""
    title, headline, *rest = report.partition("<details>")[0].strip().split("\n\n")
    rest += report.rpartition("</details>")[2].split("\n\n") if "</details>" in report else []
    kept = [
        block.strip() if block.startswith(FIGURES) else without_quotes(block)
        for block in rest
        if block.startswith((*FIGURES, *SHORTENED))
    ]
    return "\n\n".join([title, headline, *kept, ADVICE]) + "\n"
