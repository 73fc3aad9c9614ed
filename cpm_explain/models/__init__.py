"""The one door to a user's model: what it is, what it takes, and what its answers mean."""
