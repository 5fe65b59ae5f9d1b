"""Clones a SQLite database with a peer: `peer_script.py sdv|mostly SOURCE TARGET`.

Started by `peers` in the peer's own environment, so it imports nothing of dbsynth.
"""

import sqlite3
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

NUMBER_TYPES = ("INT", "REAL", "FLOA", "DOUB", "NUM", "DEC")


@dataclass
class Table:
    rows: pd.DataFrame
    key: str | None  # neither peer takes a composite one
    parents: dict[str, str]  # by column


def read(path: Path) -> dict[str, Table]:
    tables = {}
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as db:
        names = db.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'")
        for (name,) in names.fetchall():
            rows = pd.read_sql('SELECT * FROM "{}"'.format(name.replace('"', '""')), db)
            columns = db.execute("SELECT name, upper(type), pk FROM pragma_table_info(?)", [name]).fetchall()
            for column, type, _ in columns:
                if type.startswith(("DATE", "TIMESTAMP")):
                    rows[column] = pd.to_datetime(rows[column], errors="coerce", format="mixed")
                elif any(word in type for word in NUMBER_TYPES):
                    rows[column] = pd.to_numeric(rows[column], errors="coerce")
            key = [column for column, _, place in columns if place]
            links = 'SELECT "from", "table" FROM pragma_foreign_key_list(?) GROUP BY id HAVING count(*) = 1'
            tables[name] = Table(rows, key[0] if len(key) == 1 else None, dict(db.execute(links, [name])))
    return tables


def with_sdv(tables: dict[str, Table], folder: Path) -> dict[str, pd.DataFrame]:
    from sdv.metadata import Metadata
    from sdv.multi_table import HMASynthesizer

    def kind(table: Table, column: str) -> str:
        if column == table.key or column in table.parents:
            return "id"
        return {"M": "datetime", "i": "numerical", "f": "numerical"}.get(
            table.rows[column].dtype.kind, "categorical"
        )

    described = {
        name: {"columns": {column: {"sdtype": kind(table, column)} for column in table.rows}}
        | ({"primary_key": table.key} if table.key else {})
        for name, table in tables.items()
    }
    relationships = [
        {
            "parent_table_name": parent,
            "parent_primary_key": tables[parent].key,
            "child_table_name": name,
            "child_foreign_key": column,
        }
        for name, table in tables.items()
        for column, parent in table.parents.items()
    ]
    metadata = Metadata.load_from_dict({"tables": described, "relationships": relationships})
    synthesizer = HMASynthesizer(metadata, verbose=False)
    synthesizer.fit({name: table.rows for name, table in tables.items()})
    root = max((name for name in tables if not tables[name].parents), key=lambda name: len(tables[name].rows))
    return synthesizer.sample(num_rows=len(tables[root].rows), main_table_name=root)


def with_mostly(tables: dict[str, Table], folder: Path) -> dict[str, pd.DataFrame]:
    from mostlyai.sdk import MostlyAI

    def described(name: str, table: Table) -> dict[str, object]:
        # One key gives a table its context. As in dbsynth, that is the one to the largest parent.
        others = {
            column: len(tables[parent].rows) for column, parent in table.parents.items() if parent != name
        }
        context = max(others, key=others.__getitem__, default=None)
        keys = [
            {"column": column, "referenced_table": parent, "is_context": column == context}
            for column, parent in table.parents.items()
        ]
        return {
            "name": name,
            "data": table.rows,
            "primary_key": table.key,
            "foreign_keys": keys,
            "tabular_model_configuration": {"enable_model_report": False},
        }

    mostly = MostlyAI(local=True, local_dir=folder / "mostly", quiet=True)
    config = {"name": "benchmark", "tables": [described(*item) for item in tables.items()]}
    generator = mostly.train(config=config, progress_bar=False)
    unreported = [{"name": name, "configuration": {"enable_data_report": False}} for name in tables]
    dataset = mostly.generate(generator, config={"tables": unreported}, progress_bar=False)
    return dataset.data(return_type="dict")


if __name__ == "__main__":
    peer, source, target = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    synthetic = {"sdv": with_sdv, "mostly": with_mostly}[peer](read(source), target.parent)
    with closing(sqlite3.connect(target)) as db:
        for name, rows in synthetic.items():
            rows.to_sql(name, db, index=False)
