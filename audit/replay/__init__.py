"""Tells from stored responses which weights wrote them."""
