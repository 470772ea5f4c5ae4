"""The scheduler, against a real API server."""
