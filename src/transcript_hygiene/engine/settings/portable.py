"""Tells the portable settings of a session's request from those in the target's own spelling."""

from ...core.settings import Settings
from ...core.values import Json, without
from ...formats import NATIVE
from ...formats.format import Format
from ...formats.settings import SettingsTable
from ...policy import Policy
from ...rules.foreign import NOT_CARRIED
from . import tools


def split(body: Json, output: Format) -> tuple[Json, Json]:
    """The portable settings, and the others. What both spell alike is the output's own, and goes out as it came."""
    portable: Json = {}
    own = without(body, NATIVE.key)
    for key in ("system", "systemPrompt"):
        if isinstance(own.get(key), str):
            portable[key] = own.pop(key)
    keys = [key for key in own if NATIVE.settings.body.knows(key) and key != "system"]
    stated = {key: own[key] for key in keys}
    theirs = output.settings.read(stated, whole=False)
    declared = {tool.path[1] for tool in theirs.tools if not tool.built_in and tool.path[0] == "tools"}
    for key in keys:
        value = own[key]
        if value is None and output.settings.body.knows(key):
            continue
        if key == "tools" and isinstance(value, list) and value:
            found = [] if len(declared) == len(value) else NATIVE.settings.read({key: value}, whole=False).tools
            ours = {tool.path[1] for tool in found if not tool.built_in} - declared
            if ours:  # with gaps, so that each keeps its path
                portable[key] = [each if n in ours else None for n, each in enumerate(value)]
                own[key] = [each for n, each in enumerate(value) if n not in ours]
                if not own[key]:
                    del own[key]
        elif not _understands(output, theirs, key) and _understands(
            NATIVE, NATIVE.settings.read({key: value}, False), key
        ):
            portable[key] = own.pop(key)
    return portable, own


def _understands(format: Format, read: Settings, key: str) -> bool:
    chooses_nothing = key == "tool_choice" and read.choice is None and format is not NATIVE
    return format.settings.body.knows(key) and (key,) not in read.left and not chooses_nothing


def join(asked: Settings, own: Json, stated: Settings, table: SettingsTable, policy: Policy) -> Json:
    """Let the portable settings see the limit and the tools among the others. A portable choice binds those too."""
    if stated.limit is not None:
        asked.alter(NOT_CARRIED, "limit", stated.limit)
        asked.paths["limit"] = stated.paths["limit"]
    if not stated.tools or (asked.choice is None and asked.parallel_calls is None):
        return own
    trial = Settings()
    trial.tools, trial.choice, trial.allowed = asked.tools + stated.tools, asked.choice, asked.allowed
    tools.fit_choice(trial, table, policy)
    for tool in stated.tools:
        tool.built_in = True  # declared already
    asked.tools += stated.tools
    return tools.without_dropped(own, stated.tools, trial)
