"""Module 18: Your own model."""
