"""Which signatures and item ids a refusal is about. Their digests are remembered, and they are not sent again."""

import hashlib
import re
from typing import Final

from ..core.history import History
from ..core.model import ASSISTANT, Block, Reasoning, Turn
from ..policy import Policy

BYPASS: Final = "skip_thought_signature_validator"


def digest(secret: str) -> str:
    return hashlib.blake2b(secret.encode(), digest_size=8).hexdigest()


def _signatures(turns: list[Turn], of: type[Block] = Block) -> list[str]:
    return [
        b.signature
        for turn in turns
        for b in turn.blocks
        if isinstance(b, of) and b.signature and b.signature != BYPASS
    ]


def all_signatures(text: str, sent: History, policy: Policy) -> list[str]:
    return _signatures(sent.turns)


def finished_thinking(text: str, sent: History, policy: Policy) -> list[str]:
    """The running loop needs its thinking, so it goes only if the refusal points there or nothing else can be meant."""
    start = sent.loop_start(results_keep_it_open=True)
    place = re.search(r"messages\.(\d{1,9})", text)
    in_loop = place is not None and int(place[1]) >= len(sent.output.write(sent, policy, sent.turns[:start]))
    return (not in_loop and _signatures(sent.turns[:start], Reasoning)) or _signatures(sent.turns, Reasoning)


def unbacked_ids(text: str, sent: History, policy: Policy) -> list[str]:
    """The item that the refusal names, and those with no reasoning before them, which would be refused next."""
    ids = []
    for turn in sent.turns:
        backed = False
        for block in turn.blocks if turn.role == ASSISTANT else []:
            backed = backed or isinstance(block, Reasoning)
            if block.item_id and (not backed or block.item_id in text):
                ids.append(block.item_id)
    return ids


def everything_stored(text: str, sent: History, policy: Policy) -> list[str]:
    return _signatures(sent.turns) + [block.item_id for turn in sent.turns for block in turn.blocks if block.item_id]


def named_reasoning(text: str, sent: History, policy: Policy) -> list[str]:
    return [
        b.signature
        for turn in sent.turns
        for b in turn.blocks
        if isinstance(b, Reasoning) and b.item_id and b.item_id in text
    ]
