CREATE TABLE schema_migrations (
    version TEXT PRIMARY KEY
);

CREATE TABLE countries (
    code CHAR(2) PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
);

CREATE TABLE order_statuses (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
);

CREATE TABLE categories (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
);

CREATE TABLE staff (
    id INTEGER PRIMARY KEY,
    manager_id INTEGER REFERENCES staff (id),
    full_name VARCHAR(80) NOT NULL,
    email VARCHAR(120) NOT NULL UNIQUE,
    job_title VARCHAR(40) NOT NULL,
    salary INTEGER NOT NULL CHECK (salary > 0),
    hired_on DATE NOT NULL
);

CREATE TABLE products (
    id INTEGER PRIMARY KEY,
    category_id INTEGER NOT NULL REFERENCES categories (id),
    sku VARCHAR(12) NOT NULL UNIQUE,
    title VARCHAR(80) NOT NULL,
    price_cents INTEGER NOT NULL CHECK (price_cents > 0),
    weight_grams INTEGER NOT NULL,
    attributes JSON
);

CREATE TABLE customers (
    id INTEGER PRIMARY KEY,
    first_name VARCHAR(40) NOT NULL,
    last_name VARCHAR(40) NOT NULL,
    email VARCHAR(120) NOT NULL UNIQUE,
    phone VARCHAR(24),
    born_on DATE NOT NULL,
    tier TEXT NOT NULL DEFAULT 'basic' CHECK (tier IN ('basic', 'plus', 'trade')),
    newsletter BOOLEAN NOT NULL DEFAULT 0,
    signed_up_at DATETIME NOT NULL
);

CREATE TABLE addresses (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers (id),
    street VARCHAR(80) NOT NULL,
    city VARCHAR(40) NOT NULL,
    postcode VARCHAR(10) NOT NULL,
    country_code CHAR(2) NOT NULL REFERENCES countries (code)
);

CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers (id),
    address_id INTEGER NOT NULL REFERENCES addresses (id),
    status_id INTEGER NOT NULL REFERENCES order_statuses (id),
    handled_by INTEGER REFERENCES staff (id),
    channel TEXT NOT NULL CHECK (channel IN ('web', 'app', 'phone')),
    placed_at DATETIME NOT NULL,
    shipped_at DATETIME CHECK (shipped_at >= placed_at),
    total_cents INTEGER NOT NULL
);

CREATE TABLE order_lines (
    order_id INTEGER NOT NULL REFERENCES orders (id),
    line_number INTEGER NOT NULL,
    product_id INTEGER NOT NULL REFERENCES products (id),
    quantity INTEGER NOT NULL CHECK (quantity > 0),
    unit_price_cents INTEGER NOT NULL,
    amount_cents INTEGER NOT NULL,
    PRIMARY KEY (order_id, line_number)
);

CREATE TABLE reviews (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers (id),
    product_id INTEGER NOT NULL REFERENCES products (id),
    stars INTEGER NOT NULL CHECK (stars BETWEEN 1 AND 5),
    body TEXT,
    written_at DATETIME NOT NULL,
    UNIQUE (customer_id, product_id)
);

CREATE INDEX orders_by_customer ON orders (customer_id, placed_at);
CREATE INDEX order_lines_by_product ON order_lines (product_id);

CREATE VIEW monthly_sales AS
SELECT substr(placed_at, 1, 7) AS month, count(*) AS orders, sum(total_cents) AS total_cents
FROM orders
GROUP BY month;
