"""Figures about graphs, plans and runs, and the tables that show them."""
