"""`python -m pairproof` is the `pairproof` program."""

import os
import sys

from ._program import Error, find_program, program_environment

try:
    os.execve(find_program(), ["pairproof", *sys.argv[1:]], program_environment())
except Error as error:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(2)
