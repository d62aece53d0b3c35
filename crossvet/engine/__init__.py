"""The protocol that runtimes implement, and the pieces that they share."""
