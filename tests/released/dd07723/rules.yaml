# May this model be released? `pairproof gate` gives these rules only facts that it has verified.
format: pairproof/rules-v1
name: release

# Who may confirm an inconclusive release. `pairproof decision rules release --approver NAME=KEY`
# fills this in.
approvers:
  - name: "ada"
    key: sha256:1aaf89f6f9c2e76f4aeddf502bc386ed85e0417bc1c26939bb00e8c502800560

rules:
  - id: verified
    description: The evidence is whole, matches the trust profile, and replays.
    when: facts.evidence == "verified"
    verdict: allow
    reason: evidence_verified

  - id: malformed
    description: The evidence does not have the shape of a pack.
    when: facts.evidence == "malformed"
    verdict: abstain
    reason: evidence_malformed

  - id: tampered
    description: A signature, digest, anchor or replay of the evidence does not hold.
    when: facts.evidence == "tampered"
    verdict: abstain
    reason: evidence_tampered

  - id: inconclusive
    description: The evidence does not show that the subject is within the margin.
    when: facts.evidence == "verified" && facts.verdict == "inconclusive"
    verdict: require_confirmation
    reason: evidence_inconclusive

  - id: regression
    description: The evidence shows a regression.
    when: facts.evidence == "verified" && facts.verdict == "regression"
    verdict: abstain
    reason: evidence_regression
