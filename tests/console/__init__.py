"""A package, so that its fixtures stop their browser and Hosts when its last test ends."""
