-- The shop's own tables. The outbox comes from `outbox-contracts migrate`.
CREATE TABLE IF NOT EXISTS orders (
    id uuid PRIMARY KEY,
    customer_id uuid NOT NULL,
    total_cents bigint NOT NULL,
    status text NOT NULL DEFAULT 'placed',
    revision integer NOT NULL DEFAULT 1
);

CREATE TABLE IF NOT EXISTS payments (
    id uuid PRIMARY KEY,
    order_id uuid NOT NULL REFERENCES orders,
    balance_cents bigint NOT NULL CHECK (balance_cents >= 0),
    entries integer NOT NULL DEFAULT 1
);
