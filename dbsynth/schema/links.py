"""The table graph: each table's role, and the links that tie its rows to parent rows."""

from enum import StrEnum

from dbsynth.stored import stored


class Role(StrEnum):
    SYNTHESISE = "synthesise"
    KEEP = "keep"
    EMPTY = "empty"


class Use(StrEnum):
    """When and how a link is filled."""

    OWNER = "owner"  # groups rows into families; at most one a table, never polymorphic
    OTHER = "other"  # to an earlier synthesised or empty table
    KEPT = "kept"  # to a kept table, and modelled as a category
    TREE = "tree"  # the self reference that forms a forest; at most one a table, never polymorphic
    LATE = "late"  # filled once both ends exist: a cycle's cut, a further self reference, a kept table's key


@stored
class Link:
    """A declared, discovered or configured foreign key."""

    name: str  # unique in the database and shown to users: `orders(customer_id) -> customers`
    child: str
    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]
    use: Use = Use.OTHER
    optional: bool = False  # a row may have no parent: a column is nullable, or `none` or `when` is set
    none: str | None = None  # what stands for "no parent" in place of NULL, such as 0
    when: tuple[str, str] | None = None  # polymorphic: holds in rows where this column has this value
    period: bool = False
    declared: bool = True
    reason: str = "declared"


@stored
class TableStructure:
    name: str
    role: Role
    reason: str
    subject: str  # the table whose rows the privacy threshold counts
    links: tuple[Link, ...] = ()  # in the order they are filled: the owner, then larger parents first
    people: bool = False  # each row is a person or an organisation
    settings: bool = False  # a kept table of names and values, scrubbed harder than a vocabulary

    def link_for(self, use: Use) -> Link | None:
        return next((link for link in self.links if link.use == use), None)


@stored
class Structure:
    tables: dict[str, TableStructure]  # kept tables first; every parent before its child, LATE links aside
    notes: tuple[str, ...] = ()  # keys considered and dropped, and roles suggested, each with its reason

    def incoming(self, table: str) -> list[Link]:
        return [link for child in self.tables.values() for link in child.links if link.parent == table]
