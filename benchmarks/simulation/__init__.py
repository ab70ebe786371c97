"""A seeded CI history of a GPU project in which every failure's cause is known, and its scoring."""
