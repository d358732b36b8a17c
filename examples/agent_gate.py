"""Puts Pairproof's gate in front of an agent's tools, as one long-lived subprocess.

Run it with `pairproof` on the PATH. The model chooses a tool's name and arguments, and nothing
else: the actor, the tags, the facts and the time are the host's word.
"""

import json
import subprocess
from typing import Any


class Gate:
    def __init__(self, *flags: str) -> None:
        command = ["pairproof", "decision", "make", "--stream", *flags]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def decide(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Returns the envelope. If the gate has died this raises, so nothing is allowed."""
        assert self.process.stdin and self.process.stdout
        request = {"actor": "example-agent", "action": {"name": tool, "arguments": arguments}}
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()
        envelope: dict[str, Any] = json.loads(self.process.stdout.readline())
        return envelope

    def close(self) -> None:
        self.process.communicate()


def main() -> None:
    gate = Gate("--rules", "tools")
    calls: list[tuple[str, dict[str, Any]]] = [
        ("read_file", {"path": "notes/plan.md"}),
        ("read_file", {"path": "../.ssh/id_ed25519"}),
        ("send_email", {"to": "team@example.com", "body": "Done."}),
        ("run_shell", {"command": "make clean"}),
    ]
    for tool, arguments in calls:
        # A real host would keep the envelope, and call the tool only on "allow".
        outcome = gate.decide(tool, arguments)["ir"]["gate"]
        print(f"{tool}: {outcome['verdict']} ({', '.join(outcome['reason_codes'])})")
    gate.close()


if __name__ == "__main__":
    main()
