"""What the account may do in its database. The server hides objects without a word, so this must be asked."""

import re

from dbsynth.databases.mysql.session import MysqlSession
from dbsynth.databases.mysql.syntax import find, literal, outline, quote, split


class Rights:
    def __init__(self, session: MysqlSession) -> None:
        self.session = session
        self.on_server: set[str] = set()
        self.on_database: set[str] = set()
        self.revoked: set[str] = set()  # granted on the server, but taken back in this database
        for (line,) in session.rows("SHOW GRANTS"):
            tokens = outline(line)
            at = find(tokens, "ON")
            if at is None or [token.text for token in tokens[at + 2 : at + 4]] != [".", "*"]:
                continue
            rights = split(line[tokens[1].start : tokens[at].start].upper())
            if tokens[at + 1].text == "*":
                self.on_server.update(rights)
            elif _covers(tokens[at + 1].identifier or "", session.database):
                (self.revoked if tokens[0].key == "REVOKE" else self.on_database).update(rights)

    def lacking(self, *rights: str) -> list[str]:
        held = (self.on_server - self.revoked) | self.on_database
        return [] if "ALL PRIVILEGES" in held else [right for right in rights if right not in held]

    def grant(self, *rights: str, on: str | None = None) -> str:
        user, _, host = self.session.value("SELECT CURRENT_USER()").rpartition("@")
        on = on or f"{quote(self.session.database)}.*"
        return f"GRANT {', '.join(rights)} ON {on} TO {literal(user)}@{literal(host)}"

    def routines_grant(self) -> str:
        if self.session.mariadb:
            return self.grant("SELECT", on="mysql.proc")
        return self.grant("SHOW_ROUTINE", on="*.*")

    def hidden(self) -> list[str]:
        """A note for each kind of object that may exist unseen."""
        kinds = {"SELECT": "Tables and columns", "TRIGGER": "Triggers", "EVENT": "Events"}
        unseen = [(kinds[right], self.grant(right)) for right in self.lacking(*kinds)]
        if not self._sees_routines():
            unseen.append(("Stored routines", self.routines_grant()))
        return [
            f"{kind} may be hidden from this account, and left out. To show them: {grant}"
            for kind, grant in unseen
        ]

    def _sees_routines(self) -> bool:
        # Any of these lists them. One whose body is withheld is then named when it is asked for.
        listing = ("EXECUTE", "ALTER ROUTINE")
        if len(self.lacking(*listing)) < len(listing) or self.on_server & {"SELECT", "SHOW_ROUTINE"}:
            return True
        return self.session.mariadb and self.session.attempt("SELECT 1 FROM mysql.proc LIMIT 0")


def _covers(pattern: str, database: str) -> bool:
    """A grant names its database as LIKE would."""
    wildcards = {"%": ".*", "_": "."}
    pieces = (wildcards.get(piece) or re.escape(piece[-1]) for piece in re.findall(r"(?s)\\?.", pattern))
    return re.fullmatch("".join(pieces), database) is not None
