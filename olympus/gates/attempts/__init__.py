"""Chooses among several attempts at one goal."""
