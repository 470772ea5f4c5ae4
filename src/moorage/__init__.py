"""Kubernetes pod placement."""
