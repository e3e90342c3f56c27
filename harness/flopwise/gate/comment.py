"""Keeps one comment on a GitHub pull request or a GitLab merge request up to date."""

import hashlib
import json
import os
import urllib.error
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flopwise.base.errors import InputError
from flopwise.results.file import read_json

_PAGE, _MOST_PAGES, _SECONDS = 100, 50, 30
_NOT_ALLOWED = (401, 403, 404)  # Both services hide from a token what it may not touch.


class NotAllowedError(Exception):
    pass


@dataclass(frozen=True, kw_only=True)
class Thread:
    """The comments of one request, as a service's REST API has them."""

    api: str
    token: str
    comments_path: str
    one_comment_path: str
    """Without the comment's id."""
    update_method: str
    author_keys: tuple[str, str]
    """Of a comment's author, and of that one's name."""
    job_author: str = ""
    """Who the CI's own token writes as. It may not ask who it is."""

    def call(self, method: str, path: str, body: str | None = None) -> Any:
        data = None if body is None else json.dumps({"body": body}).encode()
        headers = {"Content-Type": "application/json", "User-Agent": "flopwise"}
        request = urllib.request.Request(self.api.rstrip("/") + path, data, headers, method=method)
        # A redirect must not take the token to another host.
        request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        try:
            with urllib.request.urlopen(request, timeout=_SECONDS) as response:
                return json.load(response)
        except (OSError, ValueError) as error:
            if isinstance(error, urllib.error.HTTPError) and error.code in _NOT_ALLOWED:
                raise NotAllowedError from None
            raise InputError(f"cannot comment: {method} {path}: {error}") from None

    def own_comment(self, mark: str) -> int | None:
        """Anyone can paste the mark, so the author has to match too."""
        author, name = self.author_keys
        try:
            own = self.call("GET", "/user")[name]
        except NotAllowedError:
            own = self.job_author
        for page in range(1, _MOST_PAGES + 1):
            comments = self.call("GET", f"{self.comments_path}?per_page={_PAGE}&page={page}")
            for comment in comments:
                is_own = (comment.get(author) or {}).get(name) == own
                if is_own and str(comment.get("body")).rstrip().endswith(mark):
                    return int(comment["id"])
            if len(comments) < _PAGE:
                break
        return None


def thread_of(environment: Mapping[str, str]) -> Thread | None:
    """None outside a pull or merge request."""
    if event := environment.get("GITHUB_EVENT_PATH"):
        if not (request := read_json(Path(event)).get("pull_request")):
            return None
        repository = f"/repos/{environment.get('GITHUB_REPOSITORY')}"
        return Thread(
            api=environment.get("GITHUB_API_URL", ""),
            token=environment.get("GITHUB_TOKEN", "").strip(),
            comments_path=f"{repository}/issues/{request['number']}/comments",
            one_comment_path=f"{repository}/issues/comments",
            update_method="PATCH",
            author_keys=("user", "login"),
            job_author="github-actions[bot]",
        )
    if not (number := environment.get("CI_MERGE_REQUEST_IID")):
        return None
    project = environment.get("CI_MERGE_REQUEST_PROJECT_ID")
    notes = f"/projects/{project}/merge_requests/{number}/notes"
    return Thread(
        api=environment.get("CI_API_V4_URL", ""),
        token=environment.get("GITLAB_TOKEN", "").strip(),
        comments_path=notes,
        one_comment_path=notes,
        update_method="PUT",
        author_keys=("author", "username"),
    )


def post(markdown: str, key: str, environment: Mapping[str, str]) -> str:
    """Returns what happened. A token that may not write, as a fork's, is no error."""
    if not (thread := thread_of(environment)):
        return "No comment: this is no pull or merge request."
    if not thread.token:
        return "No comment: there is no token in GITHUB_TOKEN or GITLAB_TOKEN."
    if not thread.api.startswith(("https://", "http://")):
        raise InputError("cannot comment: GITHUB_API_URL or CI_API_V4_URL is no address")
    mark = f"<!-- flopwise gate {hashlib.sha256(os.fsencode(key)).hexdigest()[:12]} -->"
    try:
        if (earlier := thread.own_comment(mark)) is None:
            thread.call("POST", thread.comments_path, f"{markdown}\n{mark}")
            return "The comment is posted."
        path = f"{thread.one_comment_path}/{earlier}"
        thread.call(thread.update_method, path, f"{markdown}\n{mark}")
    except NotAllowedError:
        return "No comment: the token may not write here, as in a request from a fork."
    return "The comment is updated."
