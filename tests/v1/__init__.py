"""Tests of the Host API v1 lane."""
