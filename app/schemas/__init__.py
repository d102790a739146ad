"""Requests and replies, shared by the routes, the tasks and the command line."""
