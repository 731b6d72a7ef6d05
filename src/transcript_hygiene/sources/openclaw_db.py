"""Reads OpenClaw's own SQLite database. It is never written to."""

from collections.abc import Iterator

from ..core.errors import InputError
from ..core.values import MB
from .database import Sql
from .files import MAX_FILE_BYTES
from .openclaw_log import Line, Log, parse_line
from .store import SessionInfo

MAX_ROW_BYTES = 64 * MB  # OpenClaw compresses rows of up to 4 MiB

# A session that has been reset leaves older windows behind; they go by their own ids.
_WINDOWS = """
    SELECT coalesce(n.session_key, w.session_id) AS key, w.session_id, coalesce(n.updated_at, w.updated_at) AS updated
    FROM session_windows w LEFT JOIN session_nodes n ON n.current_session_id = w.session_id
"""


def is_openclaw(sql: Sql) -> bool:
    return bool(sql.execute("SELECT 1 FROM sqlite_master WHERE name = 'transcript_events'").fetchone())


def sessions(sql: Sql) -> list[SessionInfo]:
    count = "SELECT count(*) FROM transcript_events e WHERE e.session_id = s.session_id"
    rows = sql.execute(f"SELECT key, ({count}), updated FROM ({_WINDOWS}) s ORDER BY updated DESC, key").fetchall()
    return [
        SessionInfo(str(key), entries, updated if isinstance(updated, int) else 0) for key, entries, updated in rows
    ]


def read_log(sql: Sql, key: str, name: str) -> Log:
    rows = sql.execute(
        "SELECT seq, event_json, event_zstd FROM transcript_events WHERE session_id ="
        f" (SELECT session_id FROM ({_WINDOWS}) WHERE ? IN (key, session_id)) ORDER BY seq",
        (key,),
    ).fetchall()
    if not rows:
        raise InputError("no transcript here: the session is unknown, empty, or was moved to OpenClaw's archive", name)
    return Log(_lines(rows, name), name)


def _lines(rows: list[tuple[int, str | None, bytes | None]], name: str) -> Iterator[Line]:
    total = 0
    for number, (_, text, packed) in enumerate(rows, 1):
        text = text if isinstance(text, str) else _unpack(packed, f"{name}:{number}")
        total += len(text)
        if total > MAX_FILE_BYTES:
            raise InputError(f"expands beyond the limit of {MAX_FILE_BYTES // MB} MiB", name)
        yield parse_line(number, text)


def _unpack(packed: object, where: str) -> str:
    """Empty if the row is damaged, which makes it an unreadable line."""
    import zstandard

    try:
        data = (
            zstandard.ZstdDecompressor()
            .stream_reader(packed if isinstance(packed, bytes) else b"")
            .read(MAX_ROW_BYTES + 1)
        )
        if len(data) > MAX_ROW_BYTES:
            raise InputError(f"the row expands beyond the limit of {MAX_ROW_BYTES // MB} MiB", where)
        return data.decode()
    except (zstandard.ZstdError, UnicodeDecodeError):
        return ""
