-- Billing's own tables. The inbox comes from `outbox-contracts migrate --inbox-only`.
CREATE TABLE IF NOT EXISTS invoices (
    order_id uuid PRIMARY KEY,
    cents bigint NOT NULL,
    currency text NOT NULL
);

-- Nothing here is unique but `line`: only the inbox keeps an event from being booked twice.
CREATE TABLE IF NOT EXISTS ledger (
    line bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    event_id uuid NOT NULL,
    payment_id uuid NOT NULL,
    entry bigint NOT NULL,
    cents bigint NOT NULL,
    memo text NOT NULL
);
