"""Predictive text: what to insert, and where, given what has been typed."""
