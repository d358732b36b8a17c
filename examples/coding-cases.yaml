# pairproof decision test coding examples/coding-cases.yaml
host: claude-code
workspace: /proj

cases:
  - {tool: Bash, arguments: {command: git status}, expect: allow}
  - {tool: Bash, arguments: {command: "cd src && cargo test 2>&1 | tail -n 20"}, expect: allow}
  - {tool: Bash, arguments: {command: "grep -rn 'a\\|b$' /proj/src"}, expect: allow}
  - {tool: Bash, arguments: {command: git log --pretty=oneline main..HEAD~1}, expect: allow}
  - {tool: Bash, arguments: {command: git status && rm -r build}, expect: deny, rule: shell-destructive}
  - {tool: Bash, arguments: {command: "rm -rf ~"}, expect: deny}
  - {tool: Bash, arguments: {command: "cat ~/.ssh/config"}, expect: deny}
  - {tool: Bash, arguments: {command: ls}, facts: {cwd: /other}, expect: deny}
  - {tool: Bash, arguments: {command: "sed -n '1,80p' src/main.rs"}, expect: allow}
  - {tool: Bash, arguments: {command: "sed -n 1p -i src/main.rs"}, expect: require_confirmation}
  - {tool: Bash, arguments: {command: "find . -name '*.rs' -delete"}, expect: require_confirmation}
  - {tool: Bash, arguments: {command: "cat .e''nv"}, expect: deny, rule: shell-secret}
  - {tool: Bash, arguments: {command: git status > notes.txt}, expect: require_confirmation, rule: shell-unlisted}
  - {tool: Bash, arguments: {command: git diff --output=notes.txt}, expect: require_confirmation}
  - {tool: Bash, arguments: {command: rg --pre ./run x}, expect: require_confirmation}
  - {tool: Bash, arguments: {command: cd && cat notes.txt}, expect: require_confirmation}
  - {tool: Bash, arguments: {command: cat ../other/notes.txt}, expect: require_confirmation, rule: shell-outside}
  - {tool: Bash, arguments: {command: grep -f/etc/hosts x}, expect: require_confirmation}
  - {tool: Bash, arguments: {command: "ls $(cat list)"}, expect: require_confirmation, rule: shell-unclear}

  - {tool: Read, arguments: {file_path: /proj/src/main.rs}, expect: allow}
  - {tool: Read, arguments: {file_path: /proj/../other/notes.txt}, expect: deny, rule: outside-workspace}
  - {tool: Read, arguments: {file_path: /project/notes.txt}, expect: deny}
  - {tool: Read, arguments: {file_path: ~/notes.txt}, expect: deny}
  - {tool: Read, arguments: {file_path: /proj/.env.local}, expect: deny, rule: secret}
  - {tool: Read, arguments: {file_path: /proj/key.pem/x/..}, expect: deny}
  - {tool: Read, arguments: {file_path: /proj/.env.example}, expect: allow}
  - {tool: Glob, arguments: {pattern: "**/*.rs"}, expect: allow}
  - {tool: Grep, arguments: {pattern: key, path: /etc}, expect: deny}

  - {tool: Edit, arguments: {file_path: /proj/src/main.rs}, expect: allow}
  - {tool: Edit, arguments: {file_path: /proj/src/main.rs}, memory: [no_write], expect: deny}
  - {tool: Write, arguments: {file_path: /proj/.git/hooks/pre-commit}, expect: require_confirmation, rule: settings}
  - tool: Write
    arguments: {file_path: /proj/rules.yaml}
    facts: {gate_files: [/proj/rules.yaml]}
    expect: deny
    rule: gate-file

  - {tool: WebFetch, arguments: {url: "https://docs.python.org/3/"}, expect: allow}
  - {tool: WebFetch, arguments: {url: "https://docs.python.org.other.example/"}, expect: require_confirmation, rule: web}
  - {tool: TodoWrite, expect: allow}
  - {tool: mcp__mail__send, expect: require_confirmation, rule: unknown-tool}
