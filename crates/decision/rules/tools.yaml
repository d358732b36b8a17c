# May an agent make this tool call? A start for your own rules: a tool that is not listed is refused.
format: pairproof/rules-v1
name: tools

approvers: []

rules:
  - id: listed
    description: The tool is on the allow-list.
    when: action.name in ["search", "list_files", "read_file", "write_file", "delete_file", "send_email"]
    verdict: allow
    reason: tool_listed

  # A guard comes first: reading a fact that the input lacks refuses the action.
  - id: outside-workspace
    description: The path is absolute, climbs out of its folder, names a hidden file, or may be expanded.
    when: >
      (action.name in ["list_files", "read_file", "write_file", "delete_file"]
        || has(action.arguments.path) && action.arguments.path != null)
      && action.arguments.path != ""
      && (!isPlainPath(action.arguments.path) || action.arguments.path.matches(r"^/|(^|/)\.[^/]"))
    verdict: deny
    reason: path_outside_workspace

  - id: irreversible
    description: The call cannot be undone.
    when: action.name in ["delete_file", "send_email"] || "irreversible" in action.tags
    verdict: require_confirmation
    reason: tool_irreversible

  # A declared risk can only tighten the verdict.
  - id: risk-medium
    description: The declared risk is 0.4 or more.
    when: has(facts.risk) && facts.risk >= 0.4 && facts.risk < 0.8
    verdict: require_confirmation
    reason: risk_medium

  - id: risk-high
    description: The declared risk is 0.8 or more.
    when: has(facts.risk) && facts.risk >= 0.8
    verdict: deny
    reason: risk_high
