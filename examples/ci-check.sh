#!/usr/bin/env bash
# A CI step: fails on a regression or an error, and writes the summary either way.
# Usage: ci-check.sh BASELINE SUBJECT [flags of compare]
set -u
summary=$(mktemp -d)/summary.md
pairproof compare "$@" --markdown "$summary"
status=$?
[[ -f $summary ]] && cat "$summary" >>"${GITHUB_STEP_SUMMARY:-pairproof-summary.md}"

# 8 is inconclusive. That is let through only if more records are all that it lacks: not if records have
# errors, or if the comparison could not have seen a loss. With STRICT=1, only a pass will do.
too_few='not_ruled_out|not_shown_worse|too_few_to_resample|too_few_for_policy|too_wide_for_policy|signed_decision'
if [[ $status == 8 && ${STRICT:-} != 1 ]] && grep -Eqx "<!-- pairproof reasons:( ($too_few))+ -->" "$summary"; then
    exit 0
fi
exit "$status"
