# Any action, by the risk from 0 to 1 that its input declares. One without a risk is refused.
format: pairproof/rules-v1
name: risk

approvers: []

rules:
  - id: risk-declared
    description: The declared risk is under 0.8.
    when: facts.risk < 0.8
    verdict: allow
    reason: input_risk_governed

  - id: risk-medium
    description: The declared risk is 0.4 or more.
    when: facts.risk >= 0.4 && facts.risk < 0.8
    verdict: require_confirmation
    reason: risk_medium

  - id: risk-high
    description: The declared risk is 0.8 or more.
    when: facts.risk >= 0.8
    verdict: abstain
    reason: risk_high
