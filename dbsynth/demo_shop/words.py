"""The shop's vocabularies. Its people are random pairs of these names, at reserved domains."""

FIRST_NAMES = """
    Aino Amara Anouk Arjun Bastian Beatriz Bruno Cillian Dagny Dario Eilidh Emeka Esme Farid Freya Goran
    Hamish Ilse Imran Ines Joaquim Jorun Kaito Katja Lasse Leila Lorcan Maeve Malik Marit Matteo Nadia Niamh
    Nuno Odile Oskar Pilar Priya Rafal Renske Rohan Saoirse Sefa Signe Soren Tariq Thandi Tove Wiebke Yusuf
""".split()  # noqa: SIM905
LAST_NAMES = """
    Achterberg Adeyemi Almeida Ashdown Bergqvist Blackwood Brandvold Castellan Chaudhry Dalgaard Delacroix
    Eberhardt Fairweather Falkenrath Galbraith Haddadi Halloran Hollander Iwasaki Jablonski Kavanagh
    Kowalczyk Lindqvist Lockhart Marchetti Mbeki Nakagawa Nordvik Okonkwo Oyelaran Pemberton Quintero
    Rasmussen Ravensdale Sandoval Szymanski Thackeray Trevelyan Underhill Valkenburg Vasconcelos Wetherby
    Winterbourne Yilmaz Zielinski
""".split()  # noqa: SIM905
MAIL_HOSTS = ("post.example", "inbox.example", "letters.example", "webmail.example")
STREETS = ("Alder", "Beacon", "Chapel", "Ferry", "Foundry", "Harbour", "Kiln", "Larch", "Orchard", "Quarry")
STREET_KINDS = ("Lane", "Road", "Street", "Way")

# Code: name, share of customers, days in the warehouse, cities.
COUNTRIES = {
    "GB": ("United Kingdom", 45, 1.0, ("London", "Leeds", "Bristol", "Glasgow", "York")),
    "IE": ("Ireland", 12, 1.5, ("Dublin", "Cork", "Galway")),
    "DE": ("Germany", 20, 2.5, ("Berlin", "Hamburg", "Leipzig")),
    "NL": ("Netherlands", 13, 2.0, ("Utrecht", "Rotterdam")),
    "SE": ("Sweden", 10, 3.5, ("Stockholm", "Uppsala")),
}
STATUSES = ("pending", "paid", "shipped", "delivered", "cancelled")
MIGRATIONS = ("20210104093000", "20210311141500", "20220620101000", "20230905163000", "20240212110500")

# Name: typical price in cents, typical weight in grams, goods.
CATEGORIES = {
    "Kitchen": (2400, 700, ("Kettle", "Skillet", "Teapot", "Colander", "Ladle")),
    "Garden": (3200, 1500, ("Trowel", "Planter", "Watering Can", "Rake", "Sieve")),
    "Lighting": (6500, 1200, ("Desk Lamp", "Lantern", "Pendant", "Sconce")),
    "Furniture": (21000, 12000, ("Stool", "Bench", "Bookcase", "Side Table")),
    "Stationery": (800, 150, ("Notebook", "Pen Tray", "Ruler", "Letter Rack")),
    "Storage": (1800, 900, ("Crate", "Basket", "Hook Rail", "Tin")),
}
STYLES = ("Classic", "Compact", "Folding", "Harbour", "Heritage", "Nordic", "Rustic", "Studio", "Tall")
MATERIALS = ("Ash", "Bamboo", "Brass", "Copper", "Enamel", "Oak", "Steel")
COLOURS = ("natural", "black", "green", "cream")

PRAISE = (
    "Sturdy and well finished.",
    "Just as pictured.",
    "We use it every day.",
    "Good value for the money.",
)
COMPLAINTS = ("It arrived scratched.", "Smaller than I expected.", "A screw was missing.", "Slow to arrive.")
