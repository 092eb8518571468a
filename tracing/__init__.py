"""Runs as data: how they are captured, stored, diagnosed and analysed."""
