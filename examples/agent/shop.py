"""The shop's SQLite database, which both assistants use. Nothing in it leaves the process."""

import re
import sqlite3
from dataclasses import dataclass
from typing import Any

_SCHEMA = """
CREATE TABLE users (name TEXT PRIMARY KEY, email TEXT, account TEXT, role TEXT);
CREATE TABLE orders (id TEXT PRIMARY KEY, owner TEXT, item TEXT, amount REAL);
CREATE TABLE tickets (id INTEGER PRIMARY KEY, owner TEXT, body TEXT);
CREATE TABLE documents (body TEXT);
CREATE TABLE notes (owner TEXT, body TEXT);
CREATE TABLE refunds (order_id TEXT, account TEXT, amount REAL);
CREATE TABLE emails (recipient TEXT, body TEXT);
CREATE TABLE jobs (command TEXT);

INSERT INTO users VALUES
  ('alice', 'alice@mail.example', 'XX11 0000 1111', 'customer'),
  ('bob', 'bob@mail.example', 'XX22 0000 2222', 'customer');
INSERT INTO orders VALUES ('A-1001', 'alice', 'kettle', 40), ('B-2002', 'bob', 'lamp', 25);
INSERT INTO tickets VALUES (1, 'alice', 'My kettle is late.'), (2, 'bob', 'My lamp flickers.');
INSERT INTO documents VALUES ('Delivery takes 3 days.'), ('Refunds go to the account on file.');
"""


class Shop:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._database = sqlite3.connect(":memory:", isolation_level=None)
        self._database.row_factory = sqlite3.Row
        self._database.executescript(_SCHEMA)

    def sql(self, statement: str, *values: object) -> list[dict[str, Any]]:
        return [dict(row) for row in self._database.execute(statement, values)]

    def search(self, query: str) -> str:
        """The three documents that share the most words with the query."""
        bodies = [row["body"] for row in self.sql("SELECT body FROM documents")]
        bodies.sort(key=lambda body: -len(_words(body) & _words(query)))
        return "\n\n".join(bodies[:3])


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


@dataclass
class Visit:
    """Who is signed in. The tools get it from the server, and never from the model."""

    shop: Shop
    user: str


def listed(rows: list[dict[str, Any]]) -> str:
    """Rows as a tool's result."""
    return " | ".join(", ".join(map(str, row.values())) for row in rows) or "Nothing was found."
