import asyncio
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pairproof
import pytest


def pinned(scores, wrong):
    result = pairproof.compare(scores(0), scores(wrong))
    return result, pairproof.anchors(result, signer=result.signer, out="trust")


@pytest.mark.parametrize(
    ("wrong", "verdict", "decided"),
    [
        (0, "pass", "allow"),
        (4, "inconclusive", "require_confirmation"),
        (60, "regression", "abstain"),
    ],
)
def test_verify_and_gate_are_true_only_for_a_pass(scores, wrong, verdict, decided):
    result, trust = pinned(scores, wrong)
    found = pairproof.verify(result, trust_profile=trust, receipt="receipt.json")
    assert (found.verdict, bool(found), found.errors) == (verdict, wrong == 0, [])
    release = pairproof.gate(result, trust_profile=trust, out="decision.json", tag=["a", "b"])
    assert (release.verdict, bool(release)) == (decided, wrong == 0)
    assert found.receipt.read_bytes() == release.receipt.read_bytes()
    assert json.loads(release.decision.read_text())["ir"]["gate"]["verdict"] == decided


def test_verify_goes_by_the_verdict_where_the_signed_decision_passes(scores):
    result = pairproof.compare(scores(0)[:20], scores(0)[:20], margin=20)
    assert (result.verdict, result.json["signed_decision"]) == ("inconclusive", "pass")
    trust = pairproof.anchors(result, signer=result.signer, margin=20, out="trust")
    assert not pairproof.verify(result, trust_profile=trust, receipt="strict.json")
    assert pairproof.verify(result, trust_profile=trust, receipt="lax.json", strict=False)


def test_unsound_evidence_is_a_result_and_a_callers_mistake_is_an_error(scores):
    _, trust = pinned(scores, 60)
    other = pairproof.compare(scores(0), scores(0))
    found = pairproof.verify(other, trust_profile=trust, receipt="receipt.json")
    assert (bool(found), found.status, found.verdict) == (False, 6, None)
    release = pairproof.gate(other, trust_profile=trust, out="decision.json")
    assert not release and release.errors == found.errors != []
    with pytest.raises(pairproof.Error, match="needs `--receipt`"):
        pairproof.verify(other, trust_profile=trust)


def test_a_tool_runs_only_if_its_call_is_allowed(program):
    ran, log = [], []
    with pairproof.Gate(on_decision=log.append) as gate:

        class Files:
            @gate.tool(ignore=["context"])
            def read_file(self, context, path="../secret"):
                ran.append(path)

        @gate.tool(name="read_file")
        async def read_later(**arguments):
            ran.append(arguments["path"])

        Files().read_file(object(), Path("notes.md"))
        asyncio.run(read_later(path="later.md"))
        for call in [lambda: Files().read_file(None), lambda: asyncio.run(read_later(path="/etc"))]:
            with pytest.raises(pairproof.Refused, match="`read_file` was refused"):
                call()
        with pytest.raises(pairproof.Error, match="has no JSON form"):
            Files().read_file(None, object())
    assert ran == [Path("notes.md"), "later.md"]
    assert [bool(it) for it in log] == [True, True, False, False]
    Path("log.jsonl").write_text("".join(it.line for it in log))
    assert "4 decisions" in program("decision", "replay", "log.jsonl")


def test_a_confirmation_lets_a_call_through_once(program):
    program("keygen", "ada")
    rules = program("decision", "rules", "tools", "--approver", "ada=ada/public.pem")
    Path("rules.yaml").write_text(rules)
    confirmations = []

    def confirm(pending):
        Path("pending.json").write_text(pending.line)
        signed = program("decision", "confirm", "pending.json", "--key", "ada/private.pem")
        confirmations.append(json.loads(signed))
        return confirmations[0]

    @pairproof.Gate("rules.yaml", confirm=confirm).tool
    def send_email(to, body):
        return "sent"

    assert send_email("team@example.com", "Done.") == "sent"
    with pytest.raises(pairproof.Refused, match="needs an approver.*confirmation_spent"):
        send_email("team@example.com", "Done.")


def test_bad_rules_are_found_at_once():
    Path("rules.yaml").write_text("rules: 7")
    with pytest.raises(pairproof.Error, match="rules.yaml"):
        pairproof.Gate("rules.yaml")


def test_threads_share_one_process_and_each_gets_its_own_answer():
    paths = ["notes.md", "../secret"] * 100
    with pairproof.Gate() as gate, ThreadPoolExecutor(8) as pool:
        allowed = pool.map(lambda path: bool(gate.decide("read_file", {"path": path})), paths)
        assert list(allowed) == [True, False] * 100


def test_a_gate_that_died_allows_nothing_and_starts_again():
    with pairproof.Gate() as gate:
        assert gate.decide("read_file", {"path": "notes.md"})
        gate._stream._process._child.kill()
        with pytest.raises(pairproof.Error, match="status -9"):
            gate.decide("read_file", {"path": "notes.md"})
        assert gate.decide("read_file", {"path": "notes.md"})


def test_an_answer_that_an_interrupt_left_unread_is_not_the_next_calls():
    def interrupt(*_):
        os.kill(child, signal.SIGCONT)
        raise TimeoutError

    with pairproof.Gate() as gate:
        assert gate.decide("read_file", {"path": "notes.md"})
        child = gate._stream._process._child.pid
        os.kill(child, signal.SIGSTOP)
        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        with pytest.raises(TimeoutError):
            gate.decide("read_file", {"path": "notes.md"})
        assert not gate.decide("read_file", {"path": "../secret"})


def test_a_gate_writes_a_log_that_checks(program):
    with pairproof.Gate(log="log") as gate:
        hashes = [gate.decide(name).envelope["hash"] for name in ["search", "run_shell"]]
    logged = program("decision", "log", "log", "--json").splitlines()[:-1]
    assert [json.loads(it)["hash"] for it in logged] == hashes
