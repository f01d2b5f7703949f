"""From a sky to the map that a channel delivers."""
