"""A PostgreSQL server of our own, on a loopback port, from the programs in the folder that POSTGRES_BIN names."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

PASSWORD = "s3cret-word"


class Server:
    def __init__(self, programs):
        self._programs = Path(programs)
        self._folder = Path(tempfile.mkdtemp())
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        self._schemas = itertools.count()
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"postgresql://app:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def __enter__(self):
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "-U", "app", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "-N")
        self.start()
        return self

    def __exit__(self, *exception):
        self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        self._run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {self.port} -k ''")

    def crash(self):
        self._run("pg_ctl", "stop", "-m", "immediate")

    def sql(self, statement):
        import psycopg

        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_url(self):
        """The URL of an empty schema."""
        schema = f"s{next(self._schemas)}"
        self.sql(f"CREATE SCHEMA {schema}")
        return f"{self.url}?options=-csearch_path%3D{schema}"

    def drop_connections(self):
        self.sql("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name LIKE 'transc%'")

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments, "-D", "data"]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, capture_output=True)
