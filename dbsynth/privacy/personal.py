"""Which columns and values are personal, and so are invented however many subjects share them."""

import re
import unicodedata
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.privacy.content import CONTENT_KINDS, content_kinds, matches
from dbsynth.privacy.names import name_kind
from dbsynth.tokens import Mask

# Enough values to judge a column by, and few enough to judge it in a millisecond.
SAMPLE = 300
# A column is personal as a whole when this share of its values holds one kind of detail. Below
# it, as in a key-value table, each value is judged alone.
WHOLE_COLUMN = 0.9
# Streets and phones are written in more ways than any pattern knows, so fewer matches are enough.
MOST_OF_COLUMN = 0.5
# A column with so few plain words holds choices ("daily", "never"), whatever it is called.
FEW_CHOICES = 8

_PERSON = (
    "customer|cust|client|contact|user|person|patient|employee|emp|staff|member|owner|author|manager|agent|"
    "guest|student|teacher|doctor|physician|nurse|driver|passenger|buyer|seller|sender|recipient|receiver|"
    "payee|payer|holder|cardholder|beneficiary|spouse|mother|father|guardian|kin|applicant|candidate|"
    "assignee|reporter|reviewer|approver|supervisor|rep|salesperson|coach|player|donor|attendee|signer|"
    "kunden?|mitarbeiter|ansprechpartner|klant|cliente|usuario|empleado|paciente|utilisateur|contacto|"
    "sachbearbeiter|titular|beneficiario|opiekun"
)
_NAME = "name|nm|nom|nombre|nome|naam|namn|navn|nazwa|имя|название|名前|名称|이름"
_ORGANISATION = (
    "compan(?:y|ies)|organi[sz]ations?|orgs?|tenants?|suppliers?|vendors?|employers?|"
    r"business(?:es)?|firm[ae]?|"
    "firmen|shippers?|carriers?|partners?|agenc(?:y|ies)|merchants?|stores?|shops?|teams?|workspaces?|"
    "empresas?|entreprises?|societes?|aziend[ae]|bedrijf|lieferant(?:en)?|fournisseurs?|proveedor(?:es)?"
)

# The first rule that matches a column's words wins. A space in a rule is optional in the name.
_RULES = {
    "password": r"\w*pass (?:word|wort|phrase|code|hash)\w*|\w*passwd|pwd|pw|pass$|kennwort|mot de passe|mdp|"
    r"contrasena|senha|wachtwoord|losenord|haslo|sifre|пароль|密码|パスワード|비밀번호",
    "secret": r"\w*secret|\w*token|(?:api|access|private|auth|session|license|licence|activation|encryption|"
    r"signing|ssh|reset) key|salt|otp|totp|pin$|cvv|cvc|credentials?|security (?:answer|stamp)|"
    r"(?:recovery|backup|verification|reset|auth|security|access) codes?",
    "email": r"\w*e mail\w*|mail$|mail addr\w*|courriel|correo|correio|e post\w*|sahkoposti|"
    r"почта|邮箱|メール\w*|이메일",
    "ip": r"ip|ipv[46]|ip addr\w*|remote addr\w*",
    "mac": r"mac addr\w*",
    "phone": r"\w*phone\w*|tel|tele?f[oó]\w*|tfno|fax|telefax|mobile?|cell|celular|cellulare|movil|handy|"
    r"portable|msisdn|whatsapp|puhelin|\w*rufnummer|contact (?:no|number)|"
    r"festnetz|durchwahl|komorka|телефон|\w*电话|\w*手机号?|\w*電話\w*|携帯\w*|전화\w*",
    "iban": r"iban",
    "card": r"(?:credit|debit) card|(?:card|cc) (?:number|num|no)|kreditkarte\w*",
    "national_id": r"ssn|sin$|nino|social security\w*|national (?:id|insurance)\w*|passport\w*|"
    r"tax (?:id|number|no)|"
    r"(?:drivers?|driving) licen[cs]e|licen[cs]e (?:number|no|plate)|vat (?:id|number|no)|nhs (?:number|no)|"
    r"id (?:number|card)|mrn|dni|nif|cpf|cnpj|curp|bsn|pesel|aadhaa?r|personnummer|codice fiscale|"
    r"steuer (?:id|nummer)|паспорт|инн|身份证\w*",
    "account": r"(?:account|acct|routing) (?:number|num|no|nr)|bank account|sort code|konto (?:nummer|nr)|"
    r"numero (?:de )?(?:cuenta|compte)|wallet addr\w*",
    "address2": r"(?:address|addr|street|adresse) (?:line )?[23]|adresszusatz",
    "street": r"\w*address|addr|street|\w*adresse|adres|anschrift|strasse|straat|rue|direccion|"
    r"domicilio|calle|"
    r"endereco|logradouro|morada|indirizzo|ulica|osoite|адрес|\w*地址|\w*住所|番地|주소",
    "username": r"user name|login|logon|nick name|nick|screen name|user login|benutzer(?:name)?|"
    r"gebruikersnaam|nom (?:d )?utilisateur|nombre (?:de )?usuario|логин|用户名",
    "first_name": r"\w*(?:first|given|fore|christian|middle|preferred) names?|f name|name first|"
    r"first nm|vorname|"
    r"prenom|voornaam|fornamn|fornavn|etunimi|imie|primeiro nome|primer nombre",
    "last_name": r"\w*(?:last|family|sur|maiden) name|l name|name last|last nm|nachname|familienname|"
    r"nom (?:de )?famille|apellidos?|sobrenome|apelido|cognome|achternaam|ef?tternavn|efternamn|sukunimi|"
    r"nazwisko|soyadi?|фамилия|姓|名字|苗字",
    "full_name": rf"(?:full|real|legal) name|(?:{_PERSON}|billing|shipping|ship|ship to|bill to) (?:{_NAME})|"
    rf"(?:{_NAME}) (?:de |del |do |du )?(?:{_PERSON}|complet[oa]?)|name on card|фио|"
    r"\w*(?:姓名|氏名|担当者名?|责任人|负责人|联系人|담당자|성명)\w*",
}
# Words that turn a personal thing into a fact about it: `email_status`, `address_city`, `is_mobile`.
_ABOUT = (
    "types?|typ|tipo|kind|status|state|count|cnt|verified|confirmed|enabled|valid|required|allowed|opt|"
    "consent|at|date|time|expires?|expiry|expiration|ttl|format|template|subject|body|length|policy|algo|"
    "algorithm|method|scope|provider|brand|model|category|preference|frequency|notifications?|promotion|"
    "city|country|region|province|county|district|zip|zipcode|postcode|postal|lat|latitude|lon|lng|longitude|"
    "attempts|result|source|label|version|is|has|use|show|send|os|limit|usage|symbol|price|fee|total|"
    "ids?|url|uri|page|domain|host|port|server"
)
_NOT_NAMES = (
    "city|town|country|state|region|province|county|district|place|location|colou?r|brand|make|model|product|"
    "item|category|status|type|month|day|language|currency|title|genre|ville|stadt|ort|ciudad|cidade|pays|"
    "land|pais|cities|countries|currencies|categories|airport|station"
)
_SPACED = ("street", "phone", "full_name", "card", "iban", "national_id")
_FLAG = r"(?i)^(?:-?\d{1,2}|true|false|yes|no|on|off|[tfyn]|null|none|n/a)$"
_MOMENT = r"^\d{4}-\d\d-\d\d(?:[ T]|$)"
_LEGAL_FORM = r"(?i)\b(?:inc|ltd|llc|plc|gmbh|corp|co|ag|s\.?a|b\.?v|group|limited|company)\b"
_BOTH_NAMES = (
    "imie i nazwisko|nombre y apellidos?|nome e cognome|nom et prenom|vor und nachname|first and last name"
)
# These are personal only in a table of people: elsewhere a `clave` is a key, and 名 any name.
_OF_PEOPLE = {
    "password": "clave|passe|parola",
    "first_name": "first|名",
    "last_name": "last",
    "full_name": "フリガナ|ふりがな|カナ|よみ",
}


def words_of(name: str) -> str:
    """`billingE-Mail2` as `billing e mail 2`: lower case, without accents, whatever the naming style."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\D)(?=\d)|(?<=\d)(?=\D)", " ", name)
    plain = re.sub(r"(?<=[a-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", name.casefold()))
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", plain).replace("ł", "l")))


@lru_cache(maxsize=256)
def _rule(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^| )(?:{alternatives.replace(' ', ' ?').replace(' ?)?', ' )?')})(?= |$)")


def says(words: str, alternatives: str) -> bool:
    """Whether `words_of` a name holds one of the alternatives as whole words."""
    return _rule(alternatives).search(words) is not None


@lru_cache(maxsize=4096)
def _kind_by_name(name: str, table: str, people: bool) -> str | None:
    words = words_of(name)
    if says(words, _BOTH_NAMES):
        return "full_name"
    for kind, alternatives in _RULES.items():
        if found := _rule(alternatives).search(words):
            before, after = words[: found.start()], words[found.end() :]
            about = says(after, _ABOUT) or says(before, "(?:is|has|use|show|send|tipo|num)$")
            about = about or (kind == "username" and says(before, "last|first|failed"))
            return None if about else kind
    # A member's team or carrier is a category. It is a name only in the table of teams or carriers.
    of_organisations = says(words_of(table), f"(?:{_ORGANISATION})$")
    whose = _ORGANISATION if of_organisations else "company|firma|empresa|entreprise"
    if people and re.fullmatch(rf"(?:{whose})(?: ?(?:{_NAME}))?|razon social|raison sociale", words):
        return "company"
    if people and re.fullmatch(rf"(?:\w |display |short |account )?(?:{_NAME})", words):
        return "company" if of_organisations else "full_name"
    return next((kind for kind, names in _OF_PEOPLE.items() if people and re.fullmatch(names, words)), None)


def names_things(field_name: str, table: str) -> bool:
    """Whether a column names places, goods or the like, some of which are called after people."""
    words = words_of(field_name)
    of_table = says(words, f"{_NAME}|label") and says(words_of(table), f"(?:{_NOT_NAMES})(?:e?s)?$")
    return of_table or says(words, f"(?:{_NOT_NAMES})(?: (?:{_NAME}))?$")


def sample(values: pa.StringArray, size: int = SAMPLE) -> pa.StringArray:
    """Distinct values from all over a column, without NULL and the empty string."""
    values = values.filter(pc.not_equal(values, ""))
    if len(values) > 8 * size:
        values = values.take(np.linspace(0, len(values) - 1, 8 * size).astype(np.int64))
    return pc.unique(values)[:size]


def named_kind(name: str, table: str, people: bool, distinct: pa.StringArray) -> str | None:
    """The personal kind that a column's name announces, unless its values plainly are something else."""
    kind = _kind_by_name(name, table, people)
    if kind is None or not len(distinct):
        return kind
    if matches(distinct, f"{_FLAG}|{_MOMENT}").all():
        return None
    if kind in ("email", "phone", "ip", "card", "account", "national_id"):
        choices = len(distinct) <= FEW_CHOICES or kind != "email"
        if choices and not matches(distinct, r"@|\d.*\d.*\d|::").any():
            return None
    if kind == "full_name" and matches(distinct, _LEGAL_FORM).mean() > 0.25:
        return "company"
    # Beside a surname, `nombre` and `name` hold a given name.
    given = kind == "full_name" and people and matches(distinct, r"^[A-Z]\S+$").mean() > MOST_OF_COLUMN
    return "first_name" if given and name_kind(distinct) == "first_name" else kind


def personal_kind(field_name: str, table: str, people: bool, values: pa.StringArray) -> str | None:
    """What to invent for a column that is personal as a whole, or None for any other column."""
    distinct = sample(values)
    named = named_kind(field_name, table, people, distinct)
    words = words_of(field_name)
    actor = says(words, rf"(?:{_PERSON}|\w+ed by|assigned to)$") and not says(words, "user agent")
    if not len(distinct):
        return named or ("username" if says(words, r"\w+ed by$") else "full_name" if actor else None)

    kinds = content_kinds(distinct)
    counts = np.bincount(kinds + 1, minlength=len(CONTENT_KINDS) + 1)[1:]
    found = CONTENT_KINDS[counts.argmax()]
    # Prose that mentions an address is still prose.
    alone = matches(distinct, r"^\S*(?:\s+\S+){0,7}$" if found in _SPACED else r"^\S+$").mean()
    needed = MOST_OF_COLUMN if found in ("street", "phone") else WHOLE_COLUMN
    whole = counts.max() >= needed * len(distinct) and alone >= WHOLE_COLUMN
    if whole and not named:
        # In a key-value table, a few harmless values may fill most of the rows.
        places = pc.index_in(values, distinct).drop_null().to_numpy()
        whole = np.mean(kinds[places] == counts.argmax()) >= needed
    if whole and not (found == "full_name" and names_things(field_name, table)):
        return named if named and found in ("secret", "uuid", "phone", "full_name") else found
    if named or names_things(field_name, table):
        return named
    if kind := name_kind(distinct):
        return kind
    if actor and matches(distinct, r"^[A-Z]\D+ [A-Z]\D+$").mean() > 0.5:
        return "full_name"
    if says(words, r"\w+ed by$") and matches(distinct, r"^[A-Za-z][\w.]+$").mean() > 0.5:
        return "username"
    return None


def is_personal(values: pa.StringArray) -> Mask:
    """Which values hold a personal detail anywhere inside them. False for NULL."""
    return content_kinds(values) >= 0


def labels_personal(labels: pa.StringArray) -> Mask:
    """The rows in which a key such as `smtp_password` says that the value beside it is personal."""
    distinct = pc.unique(labels[: 8 * SAMPLE])
    if len(distinct) > SAMPLE:
        return np.zeros(len(labels), bool)
    keys = distinct.filter(matches(distinct, r"^[A-Za-z][\w .:/-]{1,60}$")).to_pylist()
    # An e-mail address or a phone number shows by its content, and "phone" is as often a ticket's channel.
    telling = [key for key in keys if _kind_by_name(key, "", False) not in (None, "email", "phone", "ip")]
    return pc.is_in(labels, pa.array(telling, pa.string())).to_numpy(zero_copy_only=False)
