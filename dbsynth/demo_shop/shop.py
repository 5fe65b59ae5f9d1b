"""The shop's rows, with the patterns and undeclared rules that a real one would have."""

import json
import random
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import accumulate

from dbsynth.demo_shop import words

SEED = 1
CUSTOMERS, PRODUCTS, TEAMS, TEAM_SIZE = 1500, 240, 7, 6
OPENED, TODAY = datetime(2022, 1, 1), datetime(2025, 7, 1)


@dataclass(frozen=True)
class Tier:
    share: int
    orders: float  # the mean for a customer
    quantity: float  # the mean for a line, beyond the first item
    channels: tuple[int, int, int]  # the weights of web, app and phone
    newsletter: float


TIERS = {
    "basic": Tier(70, 2.0, 0.4, (60, 38, 2), 0.2),
    "plus": Tier(22, 5.5, 0.9, (35, 62, 3), 0.75),
    "trade": Tier(8, 11.0, 6.0, (40, 5, 55), 0.4),
}


class Shop:
    def __init__(self) -> None:
        self.tables: dict[str, list[tuple]] = defaultdict(list)
        self._random = random.Random(SEED)
        self._emails: set[str] = set()
        self._prices: dict[int, int] = {}
        self._clerks: list[int] = []
        # A few products sell far more than the rest.
        self._popularity = list(accumulate(1 / (rank + 8) for rank in range(PRODUCTS)))
        self._vocabularies()
        self._staff()
        for _ in range(PRODUCTS):
            self._product()
        for signed_up in sorted(self._moment(OPENED) for _ in range(CUSTOMERS)):
            self._customer(signed_up)

    def _add(self, table: str, *values: object) -> int:
        """Add a row under the next key, and return that key."""
        key = len(self.tables[table]) + 1
        self.tables[table].append((key, *(str(v) if isinstance(v, date) else v for v in values)))
        return key

    def _moment(self, after: datetime) -> datetime:
        """A time on a later day, more often in the evening."""
        day = after.date() + timedelta(self._random.randint(1, max((TODAY - after).days, 1)))
        seconds = int(self._random.triangular(7, 24, 20) * 3600)
        return datetime.combine(day, datetime.min.time()) + timedelta(seconds=seconds)

    def _person(self, host: str) -> tuple[str, str, str]:
        first, last = self._random.choice(words.FIRST_NAMES), self._random.choice(words.LAST_NAMES)
        email = f"{first}.{last}@{host}".lower()
        while email in self._emails:
            email = f"{first}.{last}{self._random.randint(2, 99)}@{host}".lower()
        self._emails.add(email)
        return first, last, email

    def _vocabularies(self) -> None:
        self.tables["schema_migrations"] = [(version,) for version in words.MIGRATIONS]
        self.tables["countries"] = [(code, country[0]) for code, country in words.COUNTRIES.items()]
        self.tables["order_statuses"] = list(enumerate(words.STATUSES, 1))
        self.tables["categories"] = list(enumerate(words.CATEGORIES, 1))

    def _staff(self) -> None:
        def hire(manager: int | None, title: str, salary: int) -> int:
            first, last, email = self._person("shop.example")
            pay = round(salary * self._random.uniform(0.9, 1.15) / 500) * 500
            hired = OPENED.date() - timedelta(self._random.randint(10, 1500))
            return self._add("staff", manager, f"{first} {last}", email, title, pay, hired)

        director = hire(None, "Director", 95_000)
        for _ in range(TEAMS):
            lead = hire(director, "Team lead", 52_000)
            self._clerks += [hire(lead, "Clerk", 31_000) for _ in range(TEAM_SIZE // 2)]
            for _ in range(TEAM_SIZE // 2):
                hire(lead, "Packer", 27_000)

    def _product(self) -> None:
        rng = self._random
        category, (price, weight, goods) = rng.choice(list(enumerate(words.CATEGORIES.values(), 1)))
        size, material = rng.lognormvariate(0, 0.4), rng.choice(words.MATERIALS)
        cents = max(round(price * size / 100), 2) * 100 - 1
        title = f"{rng.choice(words.STYLES)} {material} {rng.choice(goods)}"
        sku = f"SK-{10_000 + len(self._prices) * 311 + rng.randrange(300)}"
        attributes = json.dumps({"colour": rng.choice(words.COLOURS), "fragile": material == "Enamel"})
        grams = round(weight * size * rng.uniform(0.8, 1.2) / 10) * 10
        self._prices[self._add("products", category, sku, title, cents, grams, attributes)] = cents

    def _customer(self, signed_up: datetime) -> None:
        rng = self._random
        (name,) = rng.choices(list(TIERS), [tier.share for tier in TIERS.values()])
        (country,) = rng.choices(list(words.COUNTRIES), [country[1] for country in words.COUNTRIES.values()])
        tier, (*_, delay, cities) = TIERS[name], words.COUNTRIES[country]
        phone = f"07700 900{rng.randrange(1000):03}" if name == "trade" or rng.random() < 0.5 else None
        born = TODAY.date() - timedelta(int(365 * rng.triangular(22, 80, 50 if name == "trade" else 32)))
        person, newsletter = self._person(rng.choice(words.MAIL_HOSTS)), rng.random() < tier.newsletter
        customer = self._add("customers", *person, phone, born, name, newsletter, signed_up)
        addresses = []
        for _ in range(1 + (rng.random() < (0.7 if name == "trade" else 0.15))):
            street = f"{rng.randint(1, 180)} {rng.choice(words.STREETS)} {rng.choice(words.STREET_KINDS)}"
            postcode = str(rng.randint(10_000, 99_999))
            addresses.append(self._add("addresses", customer, street, rng.choice(cities), postcode, country))
        reviewed: set[int] = set()
        count = int(rng.gammavariate(2, (tier.orders + 0.5) / 2))
        for placed in sorted(self._moment(signed_up) for _ in range(count)):
            products, shipped = self._order(customer, rng.choice(addresses), tier, placed, delay)
            for product in products:
                if shipped and product not in reviewed and rng.random() < 0.15:
                    reviewed.add(product)
                    self._review(customer, product, shipped)

    def _order(
        self, customer: int, address: int, tier: Tier, placed: datetime, delay: float
    ) -> tuple[list[int], datetime | None]:
        rng = self._random
        (status,) = rng.choices(
            words.STATUSES, (20, 25, 45, 5, 5) if (TODAY - placed).days < 21 else (0, 0, 2, 92, 6)
        )
        wait = timedelta(seconds=int(86_400 * delay * rng.lognormvariate(0, 0.4)))
        shipped = placed + wait if status in ("shipped", "delivered") else None
        (channel,) = rng.choices(("web", "app", "phone"), tier.channels)
        clerk = rng.choice(self._clerks) if channel == "phone" else None
        picks = rng.choices(list(self._prices), cum_weights=self._popularity, k=1 + int(rng.expovariate(0.6)))
        basket = {product: 1 + int(rng.expovariate(1 / tier.quantity)) for product in picks}
        total = sum(quantity * self._prices[product] for product, quantity in basket.items())
        status_id = words.STATUSES.index(status) + 1
        order = self._add("orders", customer, address, status_id, clerk, channel, placed, shipped, total)
        for line, (product, quantity) in enumerate(basket.items(), 1):
            price = self._prices[product]
            self.tables["order_lines"].append((order, line, product, quantity, price, quantity * price))
        return list(basket), shipped

    def _review(self, customer: int, product: int, shipped: datetime) -> None:
        rng = self._random
        # One product in seven disappoints.
        stars = min(max(round(rng.gauss(4.4 if product % 7 else 2.3, 0.8)), 1), 5)
        remarks = rng.sample(words.PRAISE if stars > 3 else words.COMPLAINTS, rng.randint(0, 2))
        written = shipped + timedelta(seconds=rng.randint(3 * 86_400, 20 * 86_400))
        self._add("reviews", customer, product, stars, " ".join(remarks) or None, written)
