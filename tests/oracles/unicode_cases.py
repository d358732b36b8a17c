"""Prints what Python's tables, which the reference scores with, make of every character."""

import json
import unicodedata


def main() -> None:
    letters = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
    # The accents around each letter show its combining class and what it composes with.
    runs = ["\u0323 a\u0301".join(letters[at : at + 512]) for at in range(0, len(letters), 512)]
    numerals = [letter for letter in letters if unicodedata.category(letter).startswith("N")]
    cases = {
        "version": unicodedata.unidata_version,
        "words": [(run, unicodedata.normalize("NFKC", run).casefold().split()) for run in runs],
        "digits": [(numeral, unicodedata.decimal(numeral, None)) for numeral in numerals],
    }
    print(json.dumps(cases, ensure_ascii=False))


if __name__ == "__main__":
    main()
