"""What roles are made of. No capability imports another."""
