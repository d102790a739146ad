"""The race against other libraries. Nothing is imported here, since the Arm simulator needs only the contestants."""
