"""Run specs, records and the queue."""
