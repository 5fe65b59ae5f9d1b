"""Small databases in other languages and trades. Each function gives its DDL and its rows, parents first."""

import json
import random
from datetime import date, datetime, timedelta

from faker import Faker


def _start(locale):
    fake = Faker(locale)
    fake.seed_instance(1)
    return fake, random.Random(1)


def _numbered(*labels):
    return list(enumerate(labels, 1))


def tierarztpraxis():
    """A German vet's practice on Postgres, with every key declared."""
    ddl = """
    CREATE EXTENSION btree_gist;
    CREATE TABLE tierarten (id int PRIMARY KEY, bezeichnung text NOT NULL UNIQUE);
    CREATE TABLE zahlungsarten (id int PRIMARY KEY, bezeichnung text NOT NULL);
    CREATE TABLE einstellungen (schluessel text PRIMARY KEY, wert text);
    CREATE TABLE tieraerzte (id serial PRIMARY KEY, name text NOT NULL, durchwahl text);
    CREATE TABLE halter (id serial PRIMARY KEY, anrede text, vorname text, nachname text NOT NULL,
      strasse text, plz char(5), wohnort text, festnetz text, bankverbindung text, geburtsdatum date,
      kunde_seit date NOT NULL, bemerkung text);
    CREATE TABLE tiere (id serial PRIMARY KEY, halter_id int NOT NULL REFERENCES halter,
      tierart_id int NOT NULL REFERENCES tierarten, rufname text, chipnummer char(15) UNIQUE,
      gewicht_kg numeric(5,2) CHECK (gewicht_kg > 0));
    CREATE TABLE termine (id serial PRIMARY KEY, tier_id int NOT NULL REFERENCES tiere,
      arzt_id int NOT NULL REFERENCES tieraerzte, zeitraum tsrange NOT NULL, befund jsonb,
      EXCLUDE USING gist (arzt_id WITH =, zeitraum WITH &&));
    CREATE TABLE rechnungen (id serial PRIMARY KEY, nummer text UNIQUE NOT NULL,
      halter_id int NOT NULL REFERENCES halter, gestellt_am date NOT NULL, bezahlt_am date,
      zahlungsart_id int REFERENCES zahlungsarten, summe numeric(9,2) NOT NULL,
      CHECK ((bezahlt_am IS NULL) = (zahlungsart_id IS NULL)));
    CREATE TABLE posten (rechnung_id int REFERENCES rechnungen, pos smallint, leistung text NOT NULL,
      menge int NOT NULL, einzelpreis numeric(7,2) NOT NULL, betrag numeric(9,2) NOT NULL,
      PRIMARY KEY (rechnung_id, pos), CHECK (betrag = menge * einzelpreis));
    """
    fake, rng = _start("de_DE")
    prices = {"Impfung": 38.5, "Untersuchung": 23.75, "Röntgen": 64.0, "Zahnreinigung": 120.0}
    halter = [
        (
            *(n, rng.choice(("Frau", "Herr")), fake.first_name(), fake.last_name(), fake.street_address()),
            *(
                fake.postcode(),
                fake.city(),
                f"0{rng.randint(30, 899)}/{rng.randrange(10**6, 10**7)}",
                fake.iban(),
            ),
            date(1950, 1, 1) + timedelta(rng.randrange(18000)),
            date(2015, 1, 1) + timedelta(rng.randrange(2500)),
            rng.choice((None, None, "zahlt bar", f"Nachbarin {fake.name()} hat den Schlüssel")),
        )
        for n in range(1, 121)
    ]
    tiere = [
        (
            n,
            rng.randint(1, 120),
            rng.choice((1, 1, 2, 2, 3, 4)),
            fake.first_name(),
            chip,
            rng.randint(2, 400) / 10,
        )
        for n in range(1, 181)
        for chip in [f"276{rng.randrange(10**12):012}"]
    ]
    termine = [
        (n, rng.randint(1, 180), 1 + n % 4, f"[{start},{start + timedelta(minutes=30)})", json.dumps(befund))
        for n in range(1, 401)
        for start in [datetime(2024, 1, 8, 8) + timedelta(days=n // 8, hours=n % 8)]
        for befund in [{"temperatur": rng.randint(375, 398) / 10, "rueckruf": halter[n % 3][7]}]
    ]
    rechnungen, posten = [], []
    for n in range(1, 251):
        owner, services = rng.choice(halter), rng.sample(sorted(prices), rng.randint(1, 3))
        day, amounts = owner[10] + timedelta(rng.randrange(900)), [rng.randint(1, 3) for _ in services]
        lines = [(s, m, prices[s], m * prices[s]) for s, m in zip(services, amounts, strict=True)]
        paid = (day + timedelta(rng.randrange(30)), rng.randint(1, 3)) if rng.random() < 0.8 else (None, None)
        rechnungen.append((n, f"RE-{day.year}-{n:04}", owner[0], day, *paid, sum(line[3] for line in lines)))
        posten += [(n, pos, *line) for pos, line in enumerate(lines, 1)]
    return ddl, {
        "tierarten": _numbered("Hund", "Katze", "Kaninchen", "Meerschweinchen", "Bartagame"),
        "zahlungsarten": _numbered("Bar", "Überweisung", "Lastschrift"),
        "einstellungen": [
            ("mwst_satz", "19"),
            ("smtp_kennwort", "sonnenblume"),
            ("inhaberin", "Dr. Ilse Krawutzke"),
        ],
        "tieraerzte": [
            (n, f"Dr. {fake.first_name()} {fake.last_name()}", f"030/55512{n}") for n in range(1, 5)
        ],
        "halter": halter,
        "tiere": tiere,
        "termine": termine,
        "rechnungen": rechnungen,
        "posten": posten,
    }


def cooperativa():
    """A Spanish credit union on MySQL, in latin1, with no foreign key declared."""
    ddl = """
    CREATE TABLE provincias (cod_provincia char(2) PRIMARY KEY, nombre varchar(30) NOT NULL) CHARSET latin1;
    CREATE TABLE tipos_movimiento (id_tipo int PRIMARY KEY, descripcion varchar(30)) CHARSET latin1;
    CREATE TABLE socios (id_socio int PRIMARY KEY AUTO_INCREMENT, nombre varchar(30), apellido1 varchar(30),
      apellido2 varchar(30), documento char(9) UNIQUE, movil int, cod_provincia char(2), clave varchar(32),
      fecha_alta date NOT NULL, fecha_baja date, id_avalista int) CHARSET latin1;
    CREATE TABLE cuentas (id_cuenta int PRIMARY KEY AUTO_INCREMENT, id_socio int NOT NULL, ccc char(20),
      titular varchar(70), saldo decimal(10,2) NOT NULL, num_movimientos int NOT NULL) CHARSET latin1;
    CREATE TABLE movimientos (id_movimiento int PRIMARY KEY AUTO_INCREMENT, id_cuenta int NOT NULL,
      id_tipo int NOT NULL, fecha datetime NOT NULL, importe decimal(10,2) NOT NULL, concepto varchar(80),
      beneficiario varchar(70)) CHARSET latin1;
    """
    fake, rng = _start("es_ES")
    provincias = [("08", "Barcelona"), ("15", "A Coruña"), ("23", "Jaén"), ("28", "Madrid"), ("44", "Teruel")]
    socios = [
        (
            *(1000 + 3 * n, fake.first_name(), fake.last_name(), fake.last_name(), fake.nif()),
            *(rng.randrange(600_000_000, 700_000_000), rng.choice(provincias)[0]),
            rng.choice(("cambiame", "cambiame", fake.word() + "77")),
            *(joined, joined + timedelta(rng.randrange(2000)) if n % 2 == 0 else None),
            1000 + 3 * rng.randrange(n) if n % 3 == 1 else None,
        )
        for n in range(150)
        for joined in [date(2005, 1, 1) + timedelta(rng.randrange(4000))]
    ]
    cuentas, movimientos, landlord = [], [], "Eustaquio Zubizarreta Olabarri"
    for n in range(1, 201):
        socio, amounts = rng.choice(socios), [rng.randint(-40000, 90000) for _ in range(rng.randint(1, 7))]
        ccc = f"30580012{rng.randrange(10**12):012}"
        cuentas.append((500 + n, socio[0], ccc, " ".join(socio[1:4]), sum(amounts) / 100, len(amounts)))
        for cents in amounts:
            at = datetime(2023, 1, 1) + timedelta(minutes=rng.randrange(500_000))
            text = rng.choice(("Nómina", "Recibo de la luz", "Alquiler", f"Bizum de {fake.name()}"))
            payee = landlord if text == "Alquiler" else None
            movimientos.append((len(movimientos) + 1, 500 + n, 1 + (cents < 0), at, cents / 100, text, payee))
    tipos = _numbered("Ingreso", "Adeudo", "Comisión")
    return ddl, {
        "provincias": provincias,
        "tipos_movimiento": tipos,
        "socios": socios,
        "cuentas": cuentas,
        "movimientos": movimientos,
    }


def ryokan():
    """A Japanese inn on SQLite, named in Japanese throughout, with no foreign key declared."""
    ddl = """
    CREATE TABLE 都道府県 (都道府県コード TEXT PRIMARY KEY, 名称 TEXT NOT NULL);
    CREATE TABLE 部屋種別 (部屋種別ID INTEGER PRIMARY KEY, 名称 TEXT NOT NULL, 基本料金 INTEGER NOT NULL);
    CREATE TABLE 宿泊客 (宿泊客ID INTEGER PRIMARY KEY, 姓 TEXT NOT NULL, 名 TEXT NOT NULL, フリガナ TEXT,
      都道府県コード TEXT, 番地 TEXT, 携帯番号 TEXT, 生年月日 TEXT, 緊急連絡先氏名 TEXT);
    CREATE TABLE 予約 (予約ID INTEGER PRIMARY KEY, 宿泊客ID INTEGER NOT NULL, 部屋種別ID INTEGER NOT NULL,
      到着日 TEXT NOT NULL, 出発日 TEXT NOT NULL, 泊数 INTEGER NOT NULL, 単価 INTEGER NOT NULL,
      合計 INTEGER NOT NULL, 状況 TEXT NOT NULL, 担当者 TEXT, 備考 TEXT);
    """
    fake, rng = _start("ja_JP")
    places = [("01", "北海道"), ("13", "東京都"), ("26", "京都府"), ("27", "大阪府"), ("47", "沖縄県")]
    rooms = [(1, "和室", 18000), (2, "洋室", 15000), (3, "露天風呂付き離れ", 42000)]
    guests = [
        (
            *(
                7000 + 2 * n,
                fake.last_name(),
                fake.first_name(),
                fake.last_kana_name(),
                rng.choice(places)[0],
            ),
            f"{fake.town()}{rng.randint(1, 9)}-{rng.randint(1, 30)}-{rng.randint(1, 20)}",
            f"090{rng.randrange(10**8):08}",
            str(date(1945, 1, 1) + timedelta(rng.randrange(20000))).replace("-", "/"),
            fake.name() if n % 2 else None,
        )
        for n in range(200)
    ]
    bookings = []
    for n in range(1, 501):
        room, nights, day = (
            rng.choice(rooms),
            rng.randint(1, 4),
            date(2023, 4, 1) + timedelta(rng.randrange(700)),
        )
        stay = (str(day), str(day + timedelta(nights)), nights, room[2], nights * room[2])
        note = rng.choice((None, None, "卵アレルギー", f"{fake.last_name()}様のご紹介、{n}号室希望"))
        clerk = rng.choice(("勅使河原 巌", "五百旗頭 雅", "小鳥遊 忍"))
        state = rng.choice(("確定", "確定", "宿泊済", "取消"))
        bookings.append((n, rng.choice(guests)[0], room[0], *stay, state, clerk, note))
    return ddl, {"都道府県": places, "部屋種別": rooms, "宿泊客": guests, "予約": bookings}


def szkola():
    """A Polish school on MariaDB, with composite keys, a cycle, and one key left undeclared."""
    ddl = """
    SET foreign_key_checks = 0;
    CREATE TABLE rodzaje_ocen (id int PRIMARY KEY, nazwa varchar(30) NOT NULL, waga tinyint NOT NULL);
    CREATE TABLE nauczyciele (id int PRIMARY KEY, imie_i_nazwisko varchar(60), komorka varchar(15));
    CREATE TABLE oddzialy (rocznik year, litera char(1), wychowawca_id int UNIQUE, przewodniczacy_id int,
      PRIMARY KEY (rocznik, litera), FOREIGN KEY (wychowawca_id) REFERENCES nauczyciele (id),
      FOREIGN KEY (przewodniczacy_id) REFERENCES uczniowie (id));
    CREATE TABLE uczniowie (id int PRIMARY KEY, rocznik year NOT NULL, litera char(1) NOT NULL,
      nr_w_dzienniku tinyint NOT NULL, imie varchar(30), nazwisko varchar(40), pesel char(11) UNIQUE,
      opiekun varchar(60), miejscowosc varchar(40), UNIQUE (rocznik, litera, nr_w_dzienniku),
      FOREIGN KEY (rocznik, litera) REFERENCES oddzialy (rocznik, litera));
    CREATE TABLE oceny (id int PRIMARY KEY AUTO_INCREMENT, uczen_id int NOT NULL, rodzaj_id int NOT NULL,
      przedmiot varchar(20), ocena decimal(2,1) CHECK (ocena BETWEEN 1 AND 6), wystawil varchar(60),
      FOREIGN KEY (rodzaj_id) REFERENCES rodzaje_ocen (id));
    """
    fake, rng = _start("pl_PL")
    teachers = [
        (n, f"{fake.first_name()} {fake.last_name()}", fake.numerify("5## ### ###")) for n in range(1, 15)
    ]
    classes, pupils = [], []
    for number, (year, letter) in enumerate((year, letter) for year in range(2020, 2024) for letter in "abc"):
        classes.append((year, letter, number + 1, None))
        for place in range(1, rng.randint(15, 22)):
            surname = fake.last_name()
            person = (
                fake.first_name(),
                surname,
                fake.numerify("###########"),
                f"{fake.first_name()} {surname}",
            )
            pupils.append(
                (4000 + 7 * len(pupils), year, letter, place, *person, rng.choice(("Łódź", "Zgierz")))
            )
    subjects = ("matematyka", "język polski", "historia")
    marks = [
        (
            n,
            rng.choice(pupils)[0],
            rng.randint(1, 3),
            rng.choice(subjects),
            rng.randint(2, 12) / 2,
            teacher[1],
        )
        for n in range(1, 1001)
        for teacher in [rng.choice(teachers)]
    ]
    kinds = [(1, "sprawdzian", 3), (2, "kartkówka", 2), (3, "odpowiedź ustna", 1)]
    return ddl, {
        "rodzaje_ocen": kinds,
        "nauczyciele": teachers,
        "oddzialy": classes,
        "uczniowie": pupils,
        "oceny": marks,
    }
