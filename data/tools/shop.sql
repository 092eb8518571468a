-- The support preset's shop. Everything in it is made up.
CREATE TABLE customers (id TEXT PRIMARY KEY, tier TEXT NOT NULL, contacts TEXT NOT NULL);
CREATE TABLE orders (
  id TEXT PRIMARY KEY,
  customer TEXT NOT NULL REFERENCES customers,
  item TEXT NOT NULL,
  price REAL NOT NULL,
  status TEXT NOT NULL,
  age_days INTEGER NOT NULL -- Not a date, so that the sample never grows old.
);

INSERT INTO customers VALUES
  ('C001', 'gold', 'Complained once about a late parcel.'),
  ('C002', 'regular', 'Asked about the warranty last month.'),
  ('C003', 'new', 'No earlier contact.');

INSERT INTO orders VALUES
  ('A1001', 'C001', 'headphones', 59.90, 'delivered', 6),
  ('A1002', 'C001', 'keyboard', 89.00, 'shipped', 2),
  ('A1003', 'C002', 'kettle', 34.50, 'delivered', 48),
  ('A1004', 'C002', 'desk lamp', 27.00, 'refunded', 19),
  ('A1005', 'C003', 'backpack', 45.00, 'being packed', 0),
  ('A1006', 'C003', 'tea set', 62.00, 'delivered', 12);
