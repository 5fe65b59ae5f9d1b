"""Throwaway databases, reached through the drivers and not through dbsynth."""

import sqlite3
import uuid
from contextlib import closing
from dataclasses import dataclass

import psycopg2
import pymysql
import sqlalchemy as sa
from pymysql.constants import CLIENT

from tests.databases.servers import server_url

ENGINES = ("sqlite", "postgres", "mysql", "mariadb")


@dataclass
class Scratch:
    engine: str
    url: str
    name: str

    @classmethod
    def create(cls, engine, folder):
        name = f"test_{uuid.uuid4().hex[:10]}"
        if engine == "sqlite":
            return cls(engine, str(folder / f"{name}.sqlite"), f"{name}.sqlite")
        cls(engine, server_url(engine), "").run(f"CREATE DATABASE {name}")
        url = sa.make_url(server_url(engine)).set(database=name)
        return cls(engine, url.render_as_string(hide_password=False), name)

    def drop(self):
        if self.engine != "sqlite":
            force = " WITH (FORCE)" if self.engine == "postgres" else ""
            Scratch(self.engine, server_url(self.engine), "").run(f"DROP DATABASE {self.name}{force}")

    def connect(self):
        if self.engine == "sqlite":
            return sqlite3.connect(self.url, isolation_level=None)
        if self.engine == "postgres":
            connection = psycopg2.connect(self.url)
            connection.autocommit = True
            return connection
        url = sa.make_url(self.url)
        arguments = url.translate_connect_args(username="user")
        return pymysql.connect(**arguments, autocommit=True, client_flag=CLIENT.MULTI_STATEMENTS)

    def run(self, script):
        with closing(self.connect()) as connection:
            if self.engine == "sqlite":
                connection.executescript(script)
                return
            cursor = connection.cursor()
            cursor.execute(script)
            while self.engine != "postgres" and cursor.nextset():
                pass

    def rows(self, sql):
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            cursor.execute(sql)
            return [tuple(row) for row in cursor.fetchall()]

    def value(self, sql):
        return self.rows(sql)[0][0]
