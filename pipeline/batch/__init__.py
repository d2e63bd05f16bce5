"""Many descriptions, carried out side by side under one budget.

problems -> orders -> dispatch -> a crew (local, or cluster) -> work -> journal -> summary
"""
