"""Builds session files and OpenClaw's database."""

import json
import sqlite3
from contextlib import closing

HEADER = {"type": "session", "version": 3, "id": "s"}


def entry(id, parent, words=None, **fields):
    message = {"type": "message", "message": {"role": "user", "content": words or id}}
    return {**(fields if "type" in fields else message | fields), "id": id, "parentId": parent}


def write(path, *lines):
    path.write_text("".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines))
    return path


def openclaw_database(path, *rows):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(
            """PRAGMA journal_mode = WAL;
            CREATE TABLE session_nodes (session_key, current_session_id, updated_at);
            CREATE TABLE session_windows (session_id, session_key, updated_at);
            CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd);
            INSERT INTO session_nodes VALUES ('agent:main:main', 's', 1);
            INSERT INTO session_windows VALUES ('s', 'agent:main:main', 1);"""
        )
        for seq, row in enumerate(rows):
            packed = isinstance(row, bytes)
            connection.execute(
                "INSERT INTO transcript_events VALUES ('s', ?, ?, ?)",
                (seq, *((None, row) if packed else (json.dumps(row), None))),
            )
    return path
