"""The shop's Python consumer: it records sales and refunds for reports."""
