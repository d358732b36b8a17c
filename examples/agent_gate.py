"""Puts Pairproof's gate in front of an agent's tools.

The model chooses a tool's name and arguments, and nothing else: the actor, the tags, the facts and
the time are the host's word.
"""

from collections.abc import Callable

import pairproof

gate = pairproof.Gate("tools", actor="example-agent")


@gate.tool
def read_file(path: str) -> str:
    return f"the text of {path}"


@gate.tool
def send_email(to: str, body: str) -> str:
    return f"sent {len(body)} characters to {to}"


@gate.tool
def run_shell(command: str) -> str:
    return f"ran {command}"


def main() -> None:
    calls: list[tuple[Callable[..., str], dict[str, str]]] = [
        (read_file, {"path": "notes/plan.md"}),
        (read_file, {"path": "../.ssh/id_ed25519"}),
        (send_email, {"to": "team@example.com", "body": "Done."}),
        (run_shell, {"command": "make clean"}),
    ]
    for tool, arguments in calls:
        try:
            print(tool(**arguments))
        except pairproof.Refused as refusal:
            # A real host would hand this back to the model.
            print(refusal)


if __name__ == "__main__":
    main()
