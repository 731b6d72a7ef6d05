"""Call ids. A new id depends only on the old one and on what came before it, so a sent id never changes."""

import hashlib
import re
from typing import Final

from ..changes import Rule, rule
from ..model import ASSISTANT, Call, History, Reasoning, Result, Turn
from ..policy import Policy

INVALID: Final = rule(
    "call-id-invalid",
    "refused",
    "A call id is missing, too long, or has characters that the target refuses.",
    "The call and its result get a new one.",
    r"(tool_use\.id|tool_use_id): String should match pattern",
    r"(\.id|call_id)'?: string too long",
    r"must be a-z, A-Z, 0-9, with a length of 9",
    r"Tool call IDs should be alphanumeric strings with length 9",
    r"toolUseId.{0,20}failed to satisfy constraint",
)
DUPLICATE: Final = rule(
    "call-id-duplicate",
    "refused",
    "Two calls share an id.",
    "The later one and its result get a new one.",
    r"`tool_use` ids must be unique",
    r"contain duplicate Ids",
    r"Duplicate tool call id",
)
MISMATCH: Final = rule(
    "result-mislabelled",
    "refused",
    "A result's id or name is padded, missing or not that of its call.",
    "It takes the call's.",
)

_CHARSETS: Final = {
    "plain": re.compile(r"[A-Za-z0-9_-]+"),
    "dotted": re.compile(r"[A-Za-z0-9_.:-]+"),
    "nine": re.compile(r"[A-Za-z0-9]{9}"),
}
_TIDY_FORMS: Final = {
    "strict": r"[A-Za-z0-9]{1,40}",
    "strict9": r"[A-Za-z0-9]{9}",
    "responses": r"call_[A-Za-z0-9_-]{1,59}",
}
_NOT_ALNUM: Final = re.compile(r"[^A-Za-z0-9]+")


class _Namer:
    def __init__(self, history: History, policy: Policy) -> None:
        self.charset = _CHARSETS.get(policy.id_charset)
        self.longest = policy.id_max_length
        self.earlier = history.earlier.ids
        self.used: set[str] = set()
        self.tidy_form: re.Pattern[str] | None = None
        tidying = history.tidy and policy.sanitize_tool_call_ids and policy.sanitize_mode == "full"
        if tidying:
            forms = [_TIDY_FORMS[policy.tool_call_id_mode]]
            if policy.preserve_native_anthropic_tool_use_ids:
                forms.insert(0, r"toolu_[A-Za-z0-9_]+")
            if policy.preserve_native_kimi_ids:
                forms.append(r"functions\.[\w.-]+:\d+")
            self.tidy_form = re.compile("|".join(forms))
        nine = policy.id_charset == "nine" or (tidying and policy.tool_call_id_mode == "strict9")
        self.prefix = "call_" if policy.tool_call_id_mode == "responses" and not nine else ""
        self.shortest = 9 if nine else 1
        self.room = 9 if nine else min(self.longest or 40, 40) - len(self.prefix)

    def is_valid(self, id: str) -> bool:
        if not id or (self.longest and len(id) > self.longest):
            return False
        return self.charset is None or self.charset.fullmatch(id) is not None

    def is_taken(self, id: str) -> bool:
        return id in self.used or id in self.earlier

    def rename(self, call: Call) -> str:
        """Its letters and digits if they will do (the end of an id is its random part), else a hash."""
        stem = call.id.removeprefix(self.prefix).replace("_", "")
        if not (stem.isascii() and stem.isalnum()):
            stem = _NOT_ALNUM.sub("", stem)
        id = self.prefix + stem[-self.room :]
        attempt = 0
        while len(id) < len(self.prefix) + self.shortest or self.is_taken(id):
            seed = f"{call.id} {call.index} {call.slot} {attempt}"
            id = self.prefix + hashlib.sha256(seed.encode()).hexdigest()[: min(self.room, 24)]
            attempt += 1
        return id


def fix_ids(history: History, policy: Policy) -> None:
    namer = _Namer(history, policy)
    scope = policy.ids_unique_in
    everywhere, nowhere = scope == "history", scope == "nothing"
    rebuilt = history.tidy or history.converting
    optional = not history.output.needs_ids and policy.id_charset == "any"
    keep_signed = policy.preserve_signatures and history.has_reasoning
    in_reply: set[str] = set()
    for turn in history.turns:
        if turn.role != ASSISTANT:
            if in_reply:
                in_reply.clear()
            continue
        tidy_form = None if keep_signed and _is_signed(turn) else namer.tidy_form
        for call in turn.blocks:
            if not isinstance(call, Call):
                continue
            id = call.id
            fault: Rule | None = None
            needed = True
            if not id and optional:
                pass
            elif not namer.is_valid(id):
                fault = INVALID
            elif namer.is_taken(id) and (rebuilt or everywhere or (not nowhere and id in in_reply)):
                fault, needed = DUPLICATE, everywhere or id in in_reply or not history.tidy
            elif tidy_form is not None and tidy_form.fullmatch(id) is None:
                fault, needed = INVALID, False
            if fault is not None:
                id = call.id = namer.rename(call)
                history.report(fault, turn, call, needed=needed)
            namer.used.add(id)
            in_reply.add(id)
            if call.result is not None:
                _label(history, turn, call, call.result)
            if call.later is not None:
                for later in call.later:
                    _label(history, turn, call, later)


def _is_signed(turn: Turn) -> bool:
    return any(isinstance(block, Reasoning) for block in turn.blocks)


def _label(history: History, turn: Turn, call: Call, result: Result) -> None:
    by_name = not history.output.needs_ids
    wrong_id = result.id != call.id and (not by_name or bool(result.id and call.id))
    wrong_name = result.name != call.name and (call.edited if result.name else by_name)
    if wrong_id or wrong_name:
        if not call.edited and (wrong_id or not history.converting):
            history.note(MISMATCH, history.where(turn, result), result.index)
        result.edited = True
    if result.edited or history.converting:
        result.id = call.id
        result.name = call.name
