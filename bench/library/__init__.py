"""The library's functions beside their peers."""
