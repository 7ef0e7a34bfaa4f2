"""Tokens, scores, consensus and search of captions."""
