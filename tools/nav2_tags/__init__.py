"""Compares each of Nav2's tags with Nav2's own plugin. Start reading at `cases.Case`."""
