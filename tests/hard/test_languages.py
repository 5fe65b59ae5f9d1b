"""Databases that are not named in English clone with no configuration."""

from tests.hard import databases


def cloned(build, clone, engine, make, after=""):
    ddl, tables = make()
    source = build(engine, ddl, after, **tables)
    target = clone(source)
    assert target.summary.rows == {name: len(rows) for name, rows in tables.items()}
    return source, target


def values(database, column):
    table, name = column.split(".")
    return {value for (value,) in database.rows(f"SELECT {name} FROM {table}")} - {None}


def check(source, target, *, kept, invented, shared, never):
    """`shared` columns keep their common values, and each query of `never` finds no row."""
    assert set(target.summary.kept) == set(kept.split())
    for column in invented.split():
        # An invented name can be a real one by chance.
        real = values(source, column)
        assert len(real & values(target, column)) <= len(real) // 20, column
    for column in shared.split():
        assert values(source, column) == values(target, column), column
    for query in never:
        assert source.rows(f"SELECT 1 FROM {query}") == [] == target.rows(f"SELECT 1 FROM {query}"), query


def test_a_german_vet(build, clone):
    source, target = cloned(build, clone, "postgres", databases.tierarztpraxis)
    check(
        source,
        target,
        kept="tierarten zahlungsarten einstellungen",
        invented="""tieraerzte.name tieraerzte.durchwahl halter.nachname halter.strasse halter.festnetz
            halter.bankverbindung tiere.chipnummer termine.befund->>'rueckruf'""",
        shared="tierarten.bezeichnung halter.anrede posten.leistung posten.einzelpreis",
        never=[
            "rechnungen r WHERE summe <> (SELECT sum(betrag) FROM posten WHERE rechnung_id = r.id)",
            "rechnungen r JOIN halter h ON h.id = halter_id WHERE gestellt_am < kunde_seit",
            "rechnungen WHERE bezahlt_am < gestellt_am OR nummer !~ '^RE-20\\d\\d-\\d{4}$'",
            "posten GROUP BY rechnung_id HAVING max(pos) <> count(*)",
            "posten GROUP BY leistung HAVING count(DISTINCT einzelpreis) > 1",
        ],
    )
    assert values(source, "einstellungen.wert") & values(target, "einstellungen.wert") == {"19"}
    assert values(source, "halter.bemerkung") & values(target, "halter.bemerkung") == {"zahlt bar"}


def test_a_spanish_credit_union(build, clone):
    source, target = cloned(build, clone, "mysql", databases.cooperativa)
    check(
        source,
        target,
        kept="provincias tipos_movimiento",
        invented="""socios.apellido1 socios.apellido2 socios.documento socios.movil cuentas.ccc
            cuentas.titular movimientos.beneficiario""",
        shared="provincias.nombre socios.cod_provincia",
        never=[
            "cuentas WHERE id_socio NOT IN (SELECT id_socio FROM socios)",
            "socios WHERE id_avalista NOT IN (SELECT id_socio FROM socios) OR fecha_baja < fecha_alta",
            "movimientos WHERE id_cuenta NOT IN (SELECT id_cuenta FROM cuentas)",
            """cuentas c WHERE (saldo, num_movimientos) <>
                 (SELECT sum(importe), count(*) FROM movimientos WHERE id_cuenta = c.id_cuenta)""",
            "movimientos WHERE (concepto = 'Alquiler') <> (beneficiario IS NOT NULL)",
        ],
    )
    assert not any(" " in name for name in values(target, "socios.nombre"))
    assert "cambiame" not in values(target, "socios.clave")
    assert {"Nómina", "Alquiler"} <= values(target, "movimientos.concepto")


def test_a_japanese_inn(build, clone):
    source, target = cloned(build, clone, "sqlite", databases.ryokan)
    check(
        source,
        target,
        kept="都道府県 部屋種別",
        invented="""宿泊客.姓 宿泊客.名 宿泊客.フリガナ 宿泊客.番地
            宿泊客.携帯番号 宿泊客.緊急連絡先氏名 予約.担当者""",
        shared="都道府県.名称 宿泊客.都道府県コード 予約.状況 予約.単価",
        never=[
            "予約 WHERE 宿泊客ID NOT IN (SELECT 宿泊客ID FROM 宿泊客)",
            "予約 WHERE 合計 <> 泊数 * 単価 OR julianday(出発日) - julianday(到着日) <> 泊数",
            "予約 JOIN 部屋種別 USING (部屋種別ID) WHERE 単価 <> 基本料金",
            "宿泊客 WHERE 生年月日 NOT GLOB '[12]???/??/??'",
        ],
    )
    assert values(source, "予約.備考") & values(target, "予約.備考") == {"卵アレルギー"}
    assert not any("様" in note for note in values(target, "予約.備考"))


def test_a_polish_school(build, clone):
    leaders = """UPDATE oddzialy o SET przewodniczacy_id =
        (SELECT min(id) FROM uczniowie u WHERE (u.rocznik, u.litera) = (o.rocznik, o.litera))"""
    source, target = cloned(build, clone, "mariadb", databases.szkola, leaders)
    check(
        source,
        target,
        kept="rodzaje_ocen",
        invented="""nauczyciele.imie_i_nazwisko nauczyciele.komorka uczniowie.nazwisko uczniowie.pesel
            uczniowie.opiekun oceny.wystawil""",
        shared="rodzaje_ocen.nazwa oceny.przedmiot oceny.ocena uczniowie.miejscowosc",
        never=[
            "oceny WHERE uczen_id NOT IN (SELECT id FROM uczniowie)",
            "uczniowie GROUP BY rocznik, litera HAVING max(nr_w_dzienniku) <> count(*)",
            """oddzialy o JOIN uczniowie u ON u.id = przewodniczacy_id
                 WHERE (u.rocznik, u.litera) <> (o.rocznik, o.litera)""",
        ],
    )
