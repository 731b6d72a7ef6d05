"""The message shape of OpenClaw and pi, which our store also uses."""

from ...core.model import ASSISTANT, SYSTEM
from ..format import Format
from . import read, rules, settings, write

FORMAT = Format(
    name=read.NAME,
    on_wire=False,
    recognises=read.recognises,
    suspects=lambda message: "provenance" in message or isinstance(message.get("timestamp"), int),
    body_keys=("systemPrompt",),
    recognises_tool=lambda tool: "parameters" in tool and "type" not in tool,
    names_model=False,
    media_roles=(SYSTEM, ASSISTANT),
    is_unbilled=read.is_unbilled,
    read=read.read,
    write=write.write,
    carries=lambda block: True,
    settings=settings.TABLE,
    last_steps=[rules.tidy_messages],
)
