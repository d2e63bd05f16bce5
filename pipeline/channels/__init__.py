"""Ways to watch a run and to answer its questions."""
