"""Keeps one comment on the pull request up to date. It has no say in whether the job passes."""

import json
import os
import re
from collections.abc import Iterator
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

from runner import annotate, given

#: GitHub takes 65,536 characters, and the marker and the links need some.
SUMMARY_LENGTH = 64_000
NO_SUMMARY = "## Pairproof: error\n\nThe comparison failed, or was cancelled.\n"
#: Who comments with a workflow's own token.
WORKFLOW_LOGIN = "github-actions[bot]"


class GitHub:
    def __init__(self) -> None:
        self.root = os.environ["GITHUB_API_URL"]
        self.repository = f"{self.root}/repos/{os.environ['GITHUB_REPOSITORY']}"
        self.issues = f"{self.repository}/issues"

    def call(self, method: str, url: str, body: object = None) -> tuple[Any, str]:
        """The answer, and its header `Link`."""
        headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = Request(url, data, headers, method=method)
        request.add_unredirected_header("Authorization", f"Bearer {given('TOKEN')}")
        with urlopen(request, timeout=30) as response:
            return json.load(response), response.headers.get("Link", "")

    def comments(self, number: int) -> Iterator[Any]:
        url = f"{self.issues}/{number}/comments?per_page=100"
        while url.startswith(f"{self.root}/"):
            page, links = self.call("GET", url)
            yield from page
            following = re.search(r'<([^>]+)>; *rel="next"', links)
            url = following[1] if following else ""

    def head(self, number: int) -> str:
        return str(self.call("GET", f"{self.repository}/pulls/{number}")[0]["head"]["sha"])

    def login(self) -> str:
        try:
            return str(self.call("GET", f"{self.root}/user")[0]["login"])
        except HTTPError as error:
            # Only a person's token may ask.
            if error.code != 403:
                raise
            return WORKFLOW_LOGIN

    def keep_comment(self, number: int, marker: str, text: str) -> None:
        login = self.login()
        body = {"body": f"{marker}\n{text}"}
        for comment in self.comments(number):
            # Anyone can write the marker, and could then edit the verdict in their own comment.
            is_own = (comment.get("user") or {}).get("login") == login
            if is_own and (comment.get("body") or "").startswith(marker):
                self.call("PATCH", f"{self.issues}/comments/{comment['id']}", body)
                return
        self.call("POST", f"{self.issues}/{number}/comments", body)


def comment_text(commit: str) -> str:
    path = os.environ.get("SUMMARY")
    summary = Path(path).read_text(encoding="utf-8") if path else NO_SUMMARY
    if len(summary) > SUMMARY_LENGTH:
        summary = summary[:SUMMARY_LENGTH].rpartition("\n")[0] + "\n\nThe job has the rest.\n"
    run = "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}"
    links = [f"Commit {commit}", f"[job]({run.format_map(os.environ)})"]
    if artifact := os.environ.get("ARTIFACT_URL"):
        links.append(f"[evidence and report]({artifact})")
    return f"{' · '.join(links)}\n\n{summary}"


def main() -> None:
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_text(encoding="utf-8"))
    pull = event.get("pull_request")
    if not pull:
        return
    marker = f"<!-- pairproof comment: {quote(given('NAME'), safe='')} -->"
    commit = pull["head"]["sha"]
    github = GitHub()
    try:
        # A slow or repeated run must not replace the verdict on a later commit.
        if github.head(pull["number"]) == commit:
            github.keep_comment(pull["number"], marker, comment_text(commit))
    except (OSError, ValueError, HTTPException) as error:
        advice = "The job's summary has the verdict."
        if isinstance(error, HTTPError) and error.code == 403:
            advice += " A fork's token cannot comment, and any other needs `pull-requests: write`."
        annotate("warning", f"The comment could not be written ({error}). {advice}")


if __name__ == "__main__":
    main()
