"""What analytics does with each event."""

from psycopg import Connection

from analytics.inbox import Dispatcher
from analytics.models.order.OrderPlaced_v2 import OrderPlaced
from analytics.models.payment.PaymentRefunded_v1 import PaymentRefunded

CONSUMER_ID = "analytics"

TABLES = """
CREATE TABLE IF NOT EXISTS sales (
    placed_at timestamptz NOT NULL,
    channel text NOT NULL,
    country text,
    cents bigint NOT NULL,
    currency text NOT NULL
);
CREATE TABLE IF NOT EXISTS refunds (cents bigint NOT NULL, currency text NOT NULL, reason text);
"""


def record_sale(db: Connection, order: OrderPlaced) -> None:
    country = order.ship_to.country if order.ship_to else None
    db.execute(
        "INSERT INTO sales VALUES (%s, %s, %s, %s, %s)",
        [order.placed_at, order.channel, country, order.total.cents, order.total.currency],
    )


def record_refund(db: Connection, refund: PaymentRefunded) -> None:
    db.execute(
        "INSERT INTO refunds VALUES (%s, %s, %s)",
        [refund.amount.cents, refund.amount.currency, refund.reason],
    )


def dispatcher(db: Connection) -> Dispatcher:
    events = Dispatcher(db, CONSUMER_ID)
    events.on("OrderPlaced", 2, OrderPlaced, record_sale)
    # The shop sends each order in both versions.
    events.ignore("OrderPlaced", 1)
    events.on("PaymentRefunded", 1, PaymentRefunded, record_refund)
    return events
