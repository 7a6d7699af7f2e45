"""Checkpoints, adapters, merge verification and receipts."""
