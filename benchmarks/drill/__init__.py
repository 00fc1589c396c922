"""Kills real servers at random moments, and then checks that willdo kept its promises."""
