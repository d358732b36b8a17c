#!/usr/bin/env bash
# A CI step: fails on a regression or an error, and writes the summary either way.
# Usage: ci-check.sh BASELINE SUBJECT [flags of compare]
set -u
summary=$(mktemp -d)/summary.md
pairproof compare "$@" --markdown "$summary"
status=$?
[[ -f $summary ]] && cat "$summary" >>"${GITHUB_STEP_SUMMARY:-pairproof-summary.md}"
# 8 is inconclusive. With STRICT=1, only a pass will do.
[[ $status == 8 && ${STRICT:-} != 1 ]] && exit 0
exit "$status"
