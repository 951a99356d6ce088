"""Keep secrets out of what a run records and shows. `secret_names.py` says which names mark a secret.

Text is hidden when it is recorded, since the environment may differ by the time that it is shown. It is hidden again
when it is read, since the run may come from a release that did not hide it. Hiding twice changes nothing.
"""

import ast
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from workbench.jobs.folder import JobFolder
from workbench.jobs.secret_names import (
    HIDDEN,
    MAY_NAME_A_SECRET,
    Secret,
    hide_literals,
    is_password_name,
    is_secret_name,
)
from workbench.store.files import Json, read_json

# The lengths of the secrets that are searched for in other text.
SHORTEST = 4  # characters of a secret
SHORTEST_INSIDE_A_WORD = 8  # a shorter one is hidden only where it stands alone
LONGEST = 10_000  # characters of a secret
NO_SECRETS = ("true", "false", "none", "null", HIDDEN)  # never searched for, whatever name they have
COLUMN_NAME = re.compile(r"[a-z_/]{,20}")  # what a `sort_key` or a `pad_token` usually holds
URL_PASSWORD = re.compile(r"(://[^\s/:@]*:|https?://(?=[^\s/:@]+@))[^\s/@]+(?=@)")  # a token may stand alone there
HEADER = re.compile(r"(?i)(\bAuthorization: *(?:Bearer|Basic|token) +)[\w.~+/=-]+")
URL_PARAMETER = re.compile(r"""[?&](?P<name>[\w.-]+)=(?P<text>[^\s&#"'<>{]+)""")
FLAG = re.compile(r"""(?<![\w-])--(?P<name>[\w.-]+)[= ](?!--)(?P<text>[^\s"'{\]]+)""")
ASSIGNMENT = re.compile(r"""(?<![\w.-])(?P<name>[\w.-]+)=(?P<text>[^\s;&"']+)""")
# The name of a sweep's trial, as in "trial 3: lr=0.1, dim=8", and each setting in it.
TRIAL_TITLE = re.compile(r"\btrial \d+: [\w.-]+=.*")
TRIAL_CHOICE = re.compile(r"(?<= )(?P<name>\w+)=(?P<text>.+?)(?=, \w+=|$)")
# The lines of source that a traceback or a warning quotes.
QUOTED_SOURCE = re.compile(r'(?m)(?:File ".*", line \d+.*|:\d+: \w*Warning: .*)\n((?:  (?![ |]*File ").*(?:\n|$))+)')


class Redactor:
    """Hides the values of the environment's secret variables, and those of the secrets that it is given."""

    def __init__(self, secrets: Iterable[Secret] = (), added_environment: Mapping[str, str] | None = None) -> None:
        values = environment_secrets() | environment_secrets(added_environment or {})
        values |= {secret.text for secret in secrets if _is_distinctive(secret)}
        patterns = [_pattern_of(value) for value in sorted(values, key=len, reverse=True)]
        # HIDDEN is matched first, so that no secret is found inside it.
        self._values = re.compile("|".join([re.escape(HIDDEN), *patterns])) if values else None

    def values(self, text: str) -> str:
        """Hide the known secret values wherever they occur."""
        return self._values.sub(HIDDEN, text) if self._values else text

    def output(self, text: str) -> str:
        """Hide secrets in a log or a message: known values, and any under a secret's name in a URL, flag or source."""
        text = URL_PASSWORD.sub(rf"\1{HIDDEN}", self.values(text))
        if not MAY_NAME_A_SECRET.search(text):
            return text
        text = HEADER.sub(rf"\1{HIDDEN}", text)
        text = QUOTED_SOURCE.sub(_hide_quoted_source, text)
        text = TRIAL_TITLE.sub(lambda title: TRIAL_CHOICE.sub(_hide_if_secret, title[0]), text)
        text = URL_PARAMETER.sub(_hide_if_secret, text)
        return FLAG.sub(_hide_if_secret, text)

    def source(self, source: str) -> str:
        """Hide secrets in Python source."""
        without_literals, _ = hide_literals(source)
        return self.output(without_literals)

    def settings(self, settings: Mapping[str, Any]) -> Json:
        """Hide secrets among arguments or settings. Numbers stay as they are, unless they are passwords."""
        passwords = [name for name, value in settings.items() if _is_pin(value) and is_password_name(str(name))]
        shown = {name: self._setting(value, _is_secret_path(str(name))) for name, value in settings.items()}
        return shown | dict.fromkeys(passwords, HIDDEN)

    def _setting(self, value: Any, is_secret: bool) -> Any:
        if isinstance(value, str | bytes) and is_secret:
            return HIDDEN if value else value
        if isinstance(value, str):
            return ASSIGNMENT.sub(_hide_if_secret, self.source(value))  # it may be the repr of a list
        if isinstance(value, dict):
            return {key: self._setting(inner, is_secret or _is_secret_path(str(key))) for key, inner in value.items()}
        if isinstance(value, list):
            return [self._setting(inner, is_secret) for inner in value]
        return value

    def origin(self, origin: Json) -> Json:
        """Hide secrets in a run's origin: its source and arguments. A malformed origin gives an empty dict."""
        if not _is_well_formed(origin):
            return {}
        arguments = origin["arguments"]
        if origin["form"] == "script":
            arguments = self.command_line(arguments)
        elif origin["form"] != "spec":  # `run.spec` is made from these, and views show `run.settings`
            arguments = self.settings(arguments)
        return origin | {"source": self.source(origin["source"]), "arguments": arguments}

    def command_line(self, arguments: Json) -> Json:
        """Hide secrets in a script's arguments: `argv` is the whole line, and the other keys are its flags.

        Among the flags, a password of digits has been parsed as a number, so every value of a secret's name is hidden.
        """
        flags = {name: value for name, value in arguments.items() if name != "argv"}
        flags |= {name: HIDDEN for name, value in flags.items() if is_secret_name(name) and value is not True}
        words = _argv_of(arguments)
        for position, _, text in _command_line_secrets(words):
            words[position] = words[position].removesuffix(text) + HIDDEN
        return {"argv": shlex.join(self._setting(word, False) for word in words), **self.settings(flags)}


def redactor_for(folder: JobFolder) -> Redactor:
    """Return a Redactor that also knows the secrets an earlier release recorded. A name or log may hold them too."""
    added_environment = folder.read_environment() if folder.private.exists() else {}
    return Redactor(_recorded_secrets(folder.path) if folder.origin.exists() else (), added_environment)


@lru_cache(maxsize=4096)
def _recorded_secrets(run_path: Path) -> list[Secret]:
    """Return the secrets in a run's origin and post-mortems, where earlier releases stored strings in full.

    This release records none, so the result can be cached.
    """
    folder = JobFolder(run_path)
    secrets = secrets_in_origin(read_json(folder.origin))
    for attempt in folder.attempts():
        for frame in read_json(attempt.variables / "index.json").get("frames", ()):
            for name, value_repr in frame.get("variables", {}).items():
                if name != "key" and is_secret_name(name) and value_repr.startswith(("'", '"')):
                    with suppress(SyntaxError, ValueError):
                        secrets.append(Secret(name, ast.literal_eval(value_repr.removesuffix("…"))))
    return secrets


def environment_secrets(environment: Mapping[str, str] = os.environ) -> set[str]:
    values = (environment.get(name, "").strip() for name in environment if is_secret_name(name))
    return {value for value in values if len(value) >= SHORTEST and value.lower() not in NO_SECRETS}


def secrets_in(named: Mapping[Any, Any], depth: int = 2) -> Iterator[Secret]:
    """Yield the secrets among variables or arguments, and in their dicts and attributes. No user's code is run."""
    for name, value in list(named.items()):
        if type(value) in (str, bytes):
            if isinstance(name, str) and _is_secret_path(name):
                yield Secret(name, value if isinstance(value, str) else value.decode(errors="replace"))
        elif depth:
            fields = _fields_of(value)
            if fields:
                yield from secrets_in(fields, depth - 1)


def secrets_in_command_line(words: list[str]) -> list[Secret]:
    return [Secret(name, text) for _, name, text in _command_line_secrets(words)]


def secrets_in_origin(origin: Json) -> list[Secret]:
    if not _is_well_formed(origin):
        return []
    secrets = list(secrets_in(origin["arguments"]))
    _, in_source = hide_literals(origin["source"])
    secrets += in_source
    if origin["form"] == "script":
        secrets += secrets_in_command_line(_argv_of(origin["arguments"]))
    return secrets


def hide_in_stream(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the blocks with the environment's secrets hidden.

    If the end of a block could be the start of a secret, it is held back until the next block arrives.
    """
    secrets = [os.fsencode(value) for value in environment_secrets() if len(value) >= SHORTEST_INSIDE_A_WORD]
    secrets.sort(key=len, reverse=True)
    held = b""
    for block in blocks:
        text = held + block
        for secret in secrets:
            text = text.replace(secret, HIDDEN.encode())
        cut = min((_start_of_partial_secret(text, secret) for secret in secrets), default=len(text))
        held = text[cut:]
        if cut:
            yield text[:cut]
    if held:
        yield held


def _start_of_partial_secret(text: bytes, secret: bytes) -> int:
    """Return the position from which the rest of the text is a prefix of the secret, or else the text's length."""
    start = text.find(secret[0], max(0, len(text) - len(secret) + 1))
    while start >= 0 and not secret.startswith(text[start:]):
        start = text.find(secret[0], start + 1)
    return len(text) if start < 0 else start


def _is_well_formed(origin: Json) -> bool:
    return origin.keys() >= {"form", "source", "arguments"}


def _fields_of(value: Any) -> Mapping[Any, Any]:
    """Return the items of a small dict, or the attributes of an object. A large dict is data, and gives none."""
    with suppress(AttributeError, TypeError):
        fields = value if issubclass(type(value), dict) else object.__getattribute__(value, "__dict__")
        if issubclass(type(fields), dict) and dict.__len__(fields) <= 500:
            return dict(dict.items(fields))
    return {}


def _is_pin(value: Any) -> bool:
    """Return whether a value is an integer long enough to be a password, unlike that in `first_pass=2`."""
    return type(value) is int and len(str(value)) >= SHORTEST


def _is_secret_path(name: str) -> bool:
    """Return whether any part of a dotted name marks a secret, as in `config.api_key` or `api_key.openai`."""
    return any(is_secret_name(part) for part in name.split("."))


def _is_distinctive(secret: Secret) -> bool:
    """Return whether to hide this text everywhere. With `sort_key="val_loss"`, that word must stay in a log."""
    if not SHORTEST <= len(secret.text) <= LONGEST or secret.text.lower() in NO_SECRETS:
        return False
    if re.search("passw|passphrase|secret", secret.name, re.IGNORECASE):
        return True
    return len(secret.text) >= SHORTEST_INSIDE_A_WORD and not COLUMN_NAME.fullmatch(secret.text)


def _pattern_of(value: str) -> str:
    """Return a regular expression for a secret: a short one as a whole word, and a long one also as repr escapes it."""
    if len(value) < SHORTEST_INSIDE_A_WORD:
        return rf"(?<![\w.]){re.escape(value)}(?!\w)"
    return "|".join(re.escape(form) for form in {value, repr(value)[1:-1]})


def _hide_if_secret(match: re.Match[str]) -> str:
    is_placeholder = match["text"] == match["name"].upper().replace("-", "_")  # as in argparse's "--token TOKEN"
    if is_placeholder or match["text"].startswith(HIDDEN) or not is_secret_name(match["name"]):
        return match[0]
    return match[0].removesuffix(match["text"]) + HIDDEN


def _hide_quoted_source(match: re.Match[str]) -> str:
    return match[0].removesuffix(match[1]) + hide_literals(match[1])[0]


def _argv_of(arguments: Json) -> list[str]:
    """Split a script's command line into words."""
    line = str(arguments.get("argv", ""))
    try:
        return shlex.split(line)
    except ValueError:  # the script has a flag of its own called --argv
        return line.split()


def _command_line_secrets(words: list[str]) -> list[tuple[int, str, str]]:
    """Return the position, name and text of each secret, from `--token X`, `--token=X` and `token=X`."""
    secrets = []
    for position, word in enumerate(words):
        name, equals, text = word.partition("=")
        previous = words[position - 1] if position else ""
        follows_secret_flag = previous.startswith("-") and "=" not in previous and is_secret_name(previous)
        if follows_secret_flag and not word.startswith("--"):
            secrets.append((position, previous.lstrip("-"), word))
        elif equals and text and is_secret_name(name):
            secrets.append((position, name.lstrip("-"), text))
    return secrets
