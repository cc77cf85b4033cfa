"""The SQLite file: opening it, its version, and transactions that threads may share."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib import resources
from pathlib import Path
from typing import Any

from offkey.errors import OffkeyError
from offkey.monitor.history.migration import from_schema_1

SCHEMA_VERSION = 2
FILE_NAME = "history.sqlite"

_APPLICATION = int.from_bytes(b"OFKY")


class HistoryError(OffkeyError):
    """The history cannot be read or written now. Nothing of the failed change was kept."""


class Database:
    """One connection under one lock: every query is short, and so none ever finds the file busy."""

    def __init__(self, path: Path | None, *, read_only: bool = False) -> None:
        """Without a path, it lives in memory."""
        self.problem = ""  # why the latest change failed
        self._lock = threading.RLock()
        self._name = str(path)
        address = f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rwc'}" if path else ":memory:"
        with self._reported(), ExitStack() as on_failure:
            self._connection = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
            on_failure.callback(self._connection.close)
            self._connection.row_factory = sqlite3.Row
            self.is_new = self._check_version()
            if not read_only:
                self._prepare()
            on_failure.pop_all()

    def _check_version(self) -> bool:
        if not self.value("SELECT count(*) FROM sqlite_master"):
            return True
        if self.value("PRAGMA application_id") != _APPLICATION:
            raise OffkeyError(f"{self._name} is not an offkey history: choose another data_dir")
        if (version := self.value("PRAGMA user_version")) > SCHEMA_VERSION:
            raise OffkeyError(
                f"{self._name} has schema version {version}, from a newer offkey; "
                f"this one reads up to version {SCHEMA_VERSION}: upgrade offkey"
            )
        return False

    def _prepare(self) -> None:
        # With less than FULL, a power cut can undo a commit whose notice has already gone out.
        self._connection.executescript(
            "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            "PRAGMA journal_size_limit = 4000000; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY;"
        )
        if self.is_new:
            schema = resources.files(__package__).joinpath("schema.sql").read_text("utf-8")
            stamp = f"PRAGMA application_id = {_APPLICATION}; PRAGMA user_version = {SCHEMA_VERSION};"
            self._connection.executescript(f"BEGIN; {schema} {stamp} COMMIT;")
        elif self.value("PRAGMA user_version") == 1:
            with self.transaction():
                from_schema_1(self._connection)

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise HistoryError(f"cannot use the history {self._name}: {error}") from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the block's changes or none. A block within another is part of it."""
        with self._lock, self._reported():
            if self._connection.in_transaction:
                yield
                return
            changes = self._connection.total_changes
            try:
                self.rows("BEGIN IMMEDIATE")
                yield
                self.rows("COMMIT")
            except BaseException as error:
                self._connection.rollback()  # after a full disk, SQLite may or may not have done so itself
                self.problem = str(error) if isinstance(error, HistoryError) else self.problem
                raise
            if self._connection.total_changes > changes:
                self.problem = ""

    def rows(self, query: str, *values: Any) -> list[sqlite3.Row]:
        with self._lock, self._reported():
            return self._connection.execute(query, values).fetchall()

    def value(self, query: str, *values: Any) -> Any:
        """The first column of the first row, or None."""
        return rows[0][0] if (rows := self.rows(query, *values)) else None

    def change(self, query: str, *values: Any) -> int:
        """Give the number of rows that changed."""
        with self.transaction():
            return self._connection.execute(query, values).rowcount

    def insert(self, table: str, **columns: Any) -> int:
        """Give the new row's id."""
        query = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        with self.transaction():
            return self._connection.execute(query, tuple(columns.values())).lastrowid or 0

    @property
    def used_bytes(self) -> int:
        pages = self.value("PRAGMA page_count") - self.value("PRAGMA freelist_count")
        return int(pages * self.value("PRAGMA page_size"))

    def shrink(self) -> None:
        """Give some free pages back to the disk."""
        with self._lock, self._reported():
            self._connection.executescript("PRAGMA incremental_vacuum(5000)")  # `execute` would free only one


@contextmanager
def exclusive_use(folder: Path) -> Iterator[None]:
    """Keep a second monitor out. SQLite's lock works on every system, and ends with the process however that ends."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = sqlite3.connect(folder / "lock", timeout=1, isolation_level=None)
    except (OSError, sqlite3.Error) as error:
        raise OffkeyError(f"cannot use {folder} as data_dir: {getattr(error, 'strerror', error)}") from error
    with closing(lock):
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.DatabaseError as error:
            cause = "another monitor is using it" if error.sqlite_errorcode == sqlite3.SQLITE_BUSY else error
            raise OffkeyError(f"cannot use {folder} as data_dir: {cause}") from error
        yield
