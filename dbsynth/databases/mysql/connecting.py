"""From a URL, an option file and the environment to an open connection."""

from __future__ import annotations

import configparser
import os
import ssl
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pymysql
from pymysql.constants import CLIENT, CR, ER, FIELD_TYPE

from dbsynth.databases.mysql.syntax import quote
from dbsynth.databases.mysql.wire import Wire
from dbsynth.errors import DatabaseError, UsageError

if TYPE_CHECKING:
    from sqlalchemy import URL

CONNECT_SECONDS = 10
INTEGER_FIELDS = (FIELD_TYPE.TINY, FIELD_TYPE.SHORT, FIELD_TYPE.LONG, FIELD_TYPE.LONGLONG)
OPTION_GROUPS = ("client", "mysql", "dbsynth")  # later ones win
# The spellings of the mysql client, PyMySQL, JDBC, Go and Prisma, without their dashes and underscores.
SYNONYMS = {
    "unixsocket": "socket",
    "readdefaultfile": "optionfile",
    "defaultsfile": "optionfile",
    "defaultsextrafile": "optionfile",
    "username": "user",
    "ssl": "sslmode",
    "tls": "sslmode",
    "usessl": "sslmode",
    "sslaccept": "sslmode",
}
SWITCHES = {
    "ssldisabled": "disabled",
    "skipssl": "disabled",
    "requiressl": "required",
    "sslverifycert": "verifyca",
    "sslverifyidentity": "verifyidentity",
    "sslverifyservercert": "verifyidentity",
}
SSL_MODES = {
    "disabled": ("disable", "false", "0", "off"),
    "preferred": ("prefer",),
    "required": ("require", "true", "1", "on", "skipverify", "acceptinvalidcerts"),
    "verifyca": (),
    "verifyidentity": ("verifyfull", "strict"),
}


def connect(url: URL, side: str) -> Wire:
    """`side` is "source" or "target", for messages."""
    if not url.database:
        raise UsageError(f"the {side} URL names no database. End it with one: mysql://user@host/name.")
    settings = _settings(url)
    mode = _ssl_mode(settings)
    place = settings.get("socket") or f"{settings.get('host', 'localhost')}:{settings.get('port', 3306)}"
    try:
        return _open(url.database, settings, mode)
    except pymysql.MySQLError as error:
        code = error.args[0] if error.args else 0
        reason = getattr(error, "original_exception", None) or error.args[-1]
        if code == ER.BAD_DB_ERROR:
            advice = f" Check the name, or run CREATE DATABASE {quote(url.database)}."
            problem = f'has no database "{url.database}".{advice if side == "target" else " Check the name."}'
        elif code in (ER.ACCESS_DENIED_ERROR, 1698):
            problem = (
                f"refused the login: {reason}. Check the user and the password, which can be in the URL, "
                "in ~/.my.cnf or in MYSQL_PWD."
            )
        elif code == ER.DBACCESS_DENIED_ERROR:
            rights = "SELECT" if side == "source" else "ALL"
            problem = f"says: {reason}. Check the name, or GRANT {rights} ON {quote(url.database)}.* to it."
        elif code == CR.CR_SSL_CONNECTION_ERROR or isinstance(reason, ssl.SSLError):
            problem = f"gave no TLS connection as asked: {reason}. Check ssl-mode and ssl-ca."
        else:
            problem = f"could not be reached: {reason}. Check that a MySQL or MariaDB server listens there."
    except RuntimeError:  # PyMySQL's way to say that it needs an optional package for this login
        problem = "needs the password encrypted. Connect with TLS, or pip install 'PyMySQL[rsa,ed25519]'."
    raise DatabaseError(f"the {side} server at {place} {problem}") from None


def _open(database: str, settings: dict[str, str], mode: str) -> Wire:
    arguments: dict[str, Any] = {
        "host": settings.get("host"),
        "port": _number(settings, "port", 3306),
        "unix_socket": settings.get("socket"),
        "user": settings.get("user"),
        "password": settings.get("password", "").encode(),  # PyMySQL would encode text as Latin-1
        "database": database,
        "charset": "utf8mb4",
        "use_unicode": False,
        "conv": pymysql.converters.encoders | dict.fromkeys(INTEGER_FIELDS, int),
        "autocommit": True,
        "client_flag": CLIENT.LOCAL_FILES,
        "connect_timeout": _number(settings, "connecttimeout", CONNECT_SECONDS),
        "program_name": "dbsynth",
    }
    # Something that is no MySQL server may never send a greeting. Statements then get all the time they need.
    arguments["read_timeout"] = arguments["connect_timeout"]
    wire = None
    if mode != "disabled" and not (mode == "preferred" and arguments["unix_socket"]):
        try:
            wire = Wire(**arguments, ssl=_tls(settings, mode))
        except pymysql.OperationalError as error:
            handshake = isinstance(getattr(error, "original_exception", None), ssl.SSLError)
            if mode != "preferred" or not (handshake or error.args[0] == CR.CR_SSL_CONNECTION_ERROR):
                raise
    wire = wire or Wire(**arguments, ssl_disabled=True)
    wire.wait_for_ever()
    if mode not in ("disabled", "preferred") and not wire.encrypted:
        wire.close()
        raise pymysql.OperationalError(CR.CR_SSL_CONNECTION_ERROR, "the server does not offer it")
    return wire


def _settings(url: URL) -> dict[str, str]:
    """The URL wins over the option file, which wins over the environment."""
    given = _normalised({key: values[-1] for key, values in url.normalized_query.items()})
    parts = {"user": url.username, "password": url.password, "host": url.host, "port": url.port}
    given |= {key: str(value) for key, value in parts.items() if value}
    saved = _option_file(given.get("optionfile"))
    # As in the mysql client, a socket stands in only for an unspecified local server.
    place = saved | given
    if place.get("host", "localhost") != "localhost" or "port" in given:
        saved.pop("socket", None)
    return {"password": os.environ.get("MYSQL_PWD", "")} | saved | given


def _plain(word: str) -> str:
    return word.lower().replace("-", "").replace("_", "")


def _normalised(options: dict[str, str]) -> dict[str, str]:
    settings = {SYNONYMS.get(_plain(key), _plain(key)): value for key, value in options.items()}
    for switch, mode in SWITCHES.items():
        if settings.get(switch, "0").lower() not in ("0", "false", "off", "no"):
            settings["sslmode"] = mode
    return settings


def _option_file(named: str | None) -> dict[str, str]:
    path = Path(os.path.expanduser(named or "~/.my.cnf"))
    if not named and not os.path.isfile(path):
        return {}
    parser = configparser.RawConfigParser(allow_no_value=True, strict=False, comment_prefixes=("#", ";", "!"))
    try:
        parser.read_string("\n".join(map(str.strip, path.read_text("utf-8-sig").splitlines())))
    except OSError as error:
        raise UsageError(f"the option file {path} cannot be read: {error.strerror}.") from None
    except configparser.Error, UnicodeError:  # their text would quote a line, which may be the password
        raise UsageError(f"the option file {path} is not UTF-8 with options under a [client] line.") from None
    options = {key: value for group in OPTION_GROUPS if group in parser for key, value in parser.items(group)}
    if options.get("password", "") is None:  # alone on its line, it asks the mysql client to prompt
        del options["password"]
    return _normalised({key: "1" if value is None else _unquoted(value) for key, value in options.items()})


def _unquoted(value: str) -> str:
    if value[:1] in ("'", '"') and value[0] in value[1:]:
        return value[1 : value.rindex(value[0])].replace("\\\\", "\\")
    return value.partition("#")[0].strip().replace("\\\\", "\\")


def _number(settings: dict[str, str], key: str, default: int) -> int:
    text = settings.get(key, str(default))
    if not text.isdecimal() or not 0 < int(text) < 65536:
        raise UsageError(f'the connection setting "{key}" must be a whole number from 1 to 65535.')
    return int(text)


def _ssl_mode(settings: dict[str, str]) -> str:
    asked = _plain(settings.get("sslmode", "verifyca" if "sslca" in settings else "preferred"))
    for mode, spellings in SSL_MODES.items():
        if asked == mode or asked in spellings:
            return "verifyca" if mode == "required" and "sslca" in settings else mode
    raise UsageError("ssl-mode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY.")


def _tls(settings: dict[str, str], mode: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = mode == "verifyidentity"
    files = {
        key: os.path.expanduser(settings[key]) for key in ("sslca", "sslcert", "sslkey") if key in settings
    }
    try:
        if not mode.startswith("verify"):
            context.verify_mode = ssl.CERT_NONE
        elif "sslca" in files:
            context.load_verify_locations(files["sslca"])
        else:
            context.load_default_certs()
        if "sslcert" in files:
            context.load_cert_chain(files["sslcert"], files.get("sslkey"))
    except OSError as error:
        raise UsageError(f"the TLS files ({', '.join(files.values())}) cannot be used: {error}.") from None
    return context
