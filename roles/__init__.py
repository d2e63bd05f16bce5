"""The agents: one core, the capabilities that plug into it, and the roles made of them."""
