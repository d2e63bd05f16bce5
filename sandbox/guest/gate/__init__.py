"""The gate's half inside the container. It needs only pytest and the standard library of Python 3.9."""
