def test_deleting_customers_deletes_their_orders(db):
    db.execute("DELETE FROM customers")
    assert db.execute("SELECT COUNT(*) FROM orders").fetchone() == (0,)


def test_every_test_starts_with_all_the_rows(db):
    assert db.execute("SELECT COUNT(*), COUNT(DISTINCT status) FROM orders").fetchone() == (100, 3)
