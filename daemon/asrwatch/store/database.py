"""The data folder, and connections to the database in it."""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path

from asrwatch.protocol import AsrwatchError
from asrwatch.store.schema import STEPS

FORMAT = len(STEPS)


class DataFolder:
    """Holds a folder for one daemon, until `close`. Only its owner can read what is written there."""

    def __init__(self, folder: Path) -> None:
        self._file, lock = folder / "asrwatch.db", folder / "asrwatch.lock"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            ours = folder.stat().st_uid == os.geteuid()
            if ours and all(entry.name.startswith("asrwatch.") for entry in folder.iterdir()):
                folder.chmod(0o700)  # but a volume's root, or a folder with other files, keeps its mode
            for file in (self._file, lock):  # SQLite gives its journals the mode of their database
                file.touch(mode=0o600)
                file.chmod(0o600)
            self._lock = sqlite3.connect(lock, timeout=0, isolation_level=None)
            self._lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            self.connect().close()
        except (OSError, sqlite3.Error) as error:
            busy = getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY"
            reason = "another asrwatch is using it" if busy else error
            raise AsrwatchError(f"Cannot use the data folder {folder}: {reason}") from None

    def connect(self) -> sqlite3.Connection:
        """A new connection, for one thread at a time."""
        return _connect(str(self._file))

    def close(self) -> None:
        self._lock.close()


def read_only(folder: Path) -> sqlite3.Connection:
    """A connection to a store that a daemon may be using."""
    try:
        db = sqlite3.connect(f"{(folder / 'asrwatch.db').absolute().as_uri()}?mode=ro", uri=True)
        _format_of(db, folder)
    except sqlite3.Error as error:
        raise AsrwatchError(f"Cannot read a store in {folder}: {error}") from None
    return db


def scratch() -> sqlite3.Connection:
    """A private database that spills to a nameless file, and is gone when closed."""
    return _connect("")


def _connect(path: str) -> sqlite3.Connection:
    db = sqlite3.connect(path, check_same_thread=False)
    version = _format_of(db, path)
    db.executescript("""
        PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;
        PRAGMA journal_size_limit = 67108864
    """)
    if version < FORMAT:
        db.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
        with db:
            db.execute("BEGIN")
            for step in STEPS[version:]:
                step(db)
            db.execute(f"PRAGMA user_version = {FORMAT}")
        if version == 1:
            with suppress(sqlite3.OperationalError):  # with no room for a copy, the file will just not shrink
                db.execute("VACUUM")
    return db


def _format_of(db: sqlite3.Connection, name: object) -> int:
    [version] = db.execute("PRAGMA user_version").fetchone()
    if version > FORMAT:
        raise AsrwatchError(
            f"{name} has format {version}, and this asrwatch reads up to {FORMAT}: upgrade it"
        )
    return int(version)
