import ipaddress

import numpy as np
import pytest

from dbsynth.arrays import mix
from dbsynth.errors import UsageError
from dbsynth.invent import Request, check_locale, invent
from dbsynth.invent.templates import compiled


def request(count, **options):
    rows = np.arange(count)
    return Request(mix(rows), mix(-rows), rows, count, **options)


def test_row_numbers_spell_every_value_once_and_then_take_a_number():
    templates = compiled(("abc", "-", ("x", "yy"), "01234"), ("é",))
    values = templates.draw(request(40, distinct=True, unique=True)).to_pylist()
    assert len(set(values)) == 40
    assert {value for value in values if " " not in value} == {
        "é",
        *(f"{a}-{b}{c}" for a in "abc" for b in ("x", "yy") for c in range(5)),
    }


def test_templates_are_drawn_by_weight():
    values = compiled(("a",), ("b",)).draw(request(4000), [3, 1]).to_pylist()
    assert values.count("a") == pytest.approx(3000, rel=0.05)


def test_account_numbers_pass_their_checksums():
    for card in invent("card", request(50)).to_pylist():
        assert sum(sum(divmod(int(digit) * (1 + n % 2), 10)) for n, digit in enumerate(card[::-1])) % 10 == 0
    for iban in invent("iban", request(50)).to_pylist():
        assert int("".join(str(int(mark, 36)) for mark in iban[4:] + iban[:4])) % 97 == 1


@pytest.mark.parametrize("count", [100, 60_000])
def test_ip_addresses_are_never_routed(count):
    assert not any(
        ipaddress.ip_address(ip).is_global for ip in invent("ip", request(count))[:100].to_pylist()
    )


@pytest.mark.parametrize("locale", ["ja_JP", "pl_PL", "fr_FR", "en_GB", "ar_AA", "fil_PH"])
def test_other_locales_give_addresses_that_can_be_typed(locale):
    emails, homes = (invent(kind, request(30, locale=locale)).to_pylist() for kind in ("email", "address"))
    assert all(email.isascii() and " " not in email for email in emails) and len(set(homes)) > 25


def test_a_wrong_locale_names_the_nearest():
    check_locale("de_DE")
    for typed, nearest in (("de-de", "de_DE"), ("en_GB.UTF-8", "en_GB"), ("fr_FX", "fr_FR")):
        with pytest.raises(UsageError, match=f'nearest is "{nearest}"'):
            check_locale(typed)
