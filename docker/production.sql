-- A made-up lending library, standing in for production.
CREATE TABLE members (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    full_name text NOT NULL,
    email text NOT NULL UNIQUE,
    plan text NOT NULL CHECK (plan IN ('adult', 'student')),
    joined_on date NOT NULL
);

CREATE TABLE loans (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    member_id integer NOT NULL REFERENCES members,
    lent_on date NOT NULL,
    returned_on date CHECK (returned_on >= lent_on)
);

SELECT setseed(0.5);

INSERT INTO members (full_name, email, plan, joined_on)
SELECT 'Reader ' || initcap(translate(left(md5(n::text), 7), '0123456789', 'ilmnorstuv')),
       'reader' || n || '@library.example',
       CASE WHEN n % 4 = 0 THEN 'student' ELSE 'adult' END,
       date '2022-01-01' + (random() * 700)::integer
FROM generate_series(1, 1000) AS n;

INSERT INTO loans (member_id, lent_on, returned_on)
SELECT id, lent_on, CASE WHEN random() < 0.9 THEN lent_on + (random() * 28)::integer END
FROM (
    SELECT id, joined_on + (random() * 400)::integer AS lent_on
    FROM members, generate_series(1, CASE plan WHEN 'student' THEN 8 ELSE 2 END + id % 3)
) AS visits;
