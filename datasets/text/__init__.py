"""Sentences as dependency trees: Graph-SST5 and Graph-Twitter."""
