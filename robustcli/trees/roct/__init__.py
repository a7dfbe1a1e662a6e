"""ROCT (Vos and Verwer, 2022): the tree of a given depth with the fewest training rows that can be attacked."""
