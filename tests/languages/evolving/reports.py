"""The Python consumer of "Evolving an event". `BUILD` is `before` or `after` its move."""

import os

import psycopg
from analytics.__main__ import consume, stop_signal
from analytics.inbox import Dispatcher


def report(db: psycopg.Connection, number: int, cents: int) -> None:
    db.execute("INSERT INTO effects VALUES ('reports', %s, %s)", [number, cents])


def before(events: Dispatcher) -> None:
    from models.invoice.InvoiceIssued_v1 import InvoiceIssued as V1

    events.on("InvoiceIssued", 1, V1, lambda db, it: report(db, it.number, it.total))


def after(events: Dispatcher) -> None:
    from models.invoice.InvoiceIssued_v1 import InvoiceIssued as V1
    from models.invoice.InvoiceIssued_v2 import InvoiceIssued as V2

    events.on("InvoiceIssued", 1, V1, lambda db, it: report(db, it.number, it.total))
    events.on("InvoiceIssued", 2, V2, lambda db, it: report(db, it.number, it.total.cents))


def main() -> None:
    stop = stop_signal()
    with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as db:
        events = Dispatcher(db, "reports")
        {"before": before, "after": after}[os.environ["BUILD"]](events)
        consume(events, ["outbox.event.invoice"], stop)


if __name__ == "__main__":
    main()
